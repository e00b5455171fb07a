#include "compiler/backends/cpu/contraction/context.h"

#include <array>
#include <numeric>

namespace opkiln::cpu {

using loop::Copies;
using loop::Opcode;
using loop::Value;

ContractionContext::ContractionContext(StepBuilder& builder, Program& program, const Kernel& kernel,
                                       const ContractionSchedule& schedule)
    : program(program),
      kernel(kernel),
      schedule(schedule),
      m(std::get<ContractionKernel>(kernel.kind).m()),
      n(std::get<ContractionKernel>(kernel.kind).n()),
      k(std::get<ContractionKernel>(kernel.kind).k()),
      sum(std::get<ContractionKernel>(kernel.kind).sum),
      left(kernel.exprs[sum].operands[0]),
      right(kernel.exprs[sum].operands[1]),
      accumulator(kernel.exprs[sum].dtype),
      builder(builder) {}

Value ContractionContext::DivideUp(Value a, Value b) {
  if (builder.ConstantIndex(b) == 1) return a;
  return builder.Binary(ScalarOp::kDiv, Add(a, builder.WithNumber(ScalarOp::kSub, b, 1)), b);
}

void ContractionContext::MoveToMatrix(Value matrix) {
  batch = Digits(builder, matrix, {kernel.extents.begin(), kernel.extents.begin() + m});
}

void ContractionContext::ForEachDepthBlock(absl::FunctionRef<void(IndexRange)> body) {
  const IndexRange whole = Whole(k);
  if (!has_depth_blocks()) {
    body(whole);
    return;
  }
  const Value end = builder.Size(program.formulas.Max(kernel.extents[k], 1));
  ForEachPiece(builder, {whole.begin, end}, schedule.block_depth, [&](IndexRange block) {
    body({block.begin, builder.Binary(ScalarOp::kMin, block.end, whole.end)});
  });
}

Value ContractionContext::MultiplyAdd(Value sums, Value a, Value b) {
  if (schedule.depth_step() == 2) {
    return builder.Pure({.opcode = Opcode::kAddPairProducts,
                         .type = builder.TypeOf(sums),
                         .operands = {sums, a, b}});
  }
  if (IsFloat(accumulator))
    return builder.Apply(ScalarOp::kFma, accumulator, std::array{a, b, sums});
  return Add(sums, builder.Binary(ScalarOp::kMul, a, b));
}

Copies ContractionContext::Prologue(const Point& point, ExprId operand, int lanes) {
  const auto nothing_at_hand = [](ExprId) { return std::optional<Copies>(); };
  const Copies values = point.NewEvaluator(kernel, nothing_at_hand).Evaluate(operand);
  Copies factors;
  for (size_t copy = 0; copy < point.copies(); ++copy) {
    Value value = loop::CopyOf(values, copy);
    if (IsHalf(builder.TypeOf(value).dtype) && !IsHalf(schedule.factor))
      value = builder.Convert(value, DType::kF32);
    factors.push_back(builder.Splat(builder.Convert(value, schedule.factor), lanes));
  }
  return factors;
}

Copies ContractionContext::PaddedPrologue(const Point& point, ExprId operand, int lanes) {
  Copies factors = Prologue(point, operand, lanes);
  for (size_t copy = 0; copy < factors.size(); ++copy) {
    if (const std::optional<Value> mask = point.MaskOf(copy))
      factors[copy] = builder.Select(*mask, factors[copy], builder.Constant({schedule.factor}, 0));
  }
  return factors;
}

// All values first: a store may overwrite an input that another value reads.
void ContractionContext::Epilogue(const Point& point, Copies sums) {
  if (kernel.extents[n] == 1) sums = {builder.Shuffle(sums[0], sums[0], {0})};
  loop::Evaluator evaluator = point.NewEvaluator(
      kernel, [&](ExprId id) { return id == sum ? std::optional(sums) : std::nullopt; });
  for (const Store& store : kernel.stores) evaluator.Evaluate(store.value);
  for (const Store& store : kernel.stores) {
    point.Store(builder.PointerTo(store.access.buffer), store.access.strides,
                evaluator.Evaluate(store.value));
  }
}

Value ContractionContext::ElementOf(const Access& access, int outer_axis, Value outer,
                                    int inner_axis, Value inner) {
  Value pointer = builder.Advance(builder.PointerTo(access.buffer), builder.Size(access.offset), 1);
  for (int axis = 0; axis < m; ++axis)
    pointer = builder.Moved(pointer, batch[axis], access.strides[axis]);
  pointer = builder.Moved(pointer, outer, access.strides[outer_axis]);
  return builder.Moved(pointer, inner, access.strides[inner_axis]);
}

Traversal::Traversal(ContractionContext& context, std::array<int, 3> axes, const Vectors& vectors)
    : context_(context),
      schedule_{.order = std::vector<int>(context.m),
                .vector_axis = vectors.axis,
                .lanes = vectors.lanes,
                .unroll_axis = vectors.unroll_axis,
                .unroll = vectors.unroll} {
  std::iota(schedule_.order.begin(), schedule_.order.end(), 0);
  schedule_.order.insert(schedule_.order.end(), axes.begin(), axes.end());
}

Point Traversal::Origin() const {
  Point point(context_.builder, schedule_);
  for (int axis = 0; axis < context_.m; ++axis) point = point.Inside(axis, context_.batch[axis], 1);
  return point;
}

void Traversal::Cover(int axis, IndexRange range, const Point& outside, Body body, int step) const {
  CoverRange(context_.builder, context_.program.formulas, schedule_, axis,
             context_.kernel.extents[axis], range, outside, body, step);
}

}  // namespace opkiln::cpu
