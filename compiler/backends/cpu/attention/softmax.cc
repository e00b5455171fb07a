#include "compiler/backends/cpu/attention/softmax.h"

#include <limits>
#include <utility>
#include <vector>

namespace opkiln::cpu {
namespace {

using loop::Copies;
using loop::Value;

// The trips of a pass after which its sums move into totals.
constexpr int64_t kTripsPerTotal = 64;

}  // namespace

BlockSoftmax::BlockSoftmax(StepBuilder& builder, Program& program, const Kernel& kernel,
                           const Schedule& schedule, Extent queries, const BlockValues& values)
    : b_(builder),
      program_(program),
      kernel_(kernel),
      schedule_(schedule),
      queries_(std::move(queries)),
      values_(values),
      plan_(PlanStages(program, kernel)),
      key_axis_(kernel.rank() - 1) {
  const Extent length = program.formulas.Add(kernel.extents[key_axis_], schedule.lanes);
  for (const Stage& stage : plan_.stages) {
    for (const ExprId id : stage.kept)
      kept_rows_[id] =
          builder.AllocateThreadScratch(program.formulas, kernel.exprs[id].dtype, length);
  }
}

void BlockSoftmax::ForEachRow(const QueryBlock& block, absl::FunctionRef<void(const Point&)> body) {
  using enum ScalarOp;
  const Value first =
      b_.Binary(kAdd, b_.WithSize(kMul, block.matrix, queries_), block.queries.begin);
  b_.Loop(b_.Index(0), b_.Binary(kSub, block.queries.end, block.queries.begin), 1, [&](Value row) {
    row_ = row;
    readable_.clear();
    finished_.clear();
    Shape outer(kernel_.extents.begin(), kernel_.extents.end() - 1);
    // Usually the queries are an axis, and the other indices are the same for the whole matrix.
    const bool has_query_axis = !outer.empty() && outer.back() == queries_;
    if (has_query_axis) outer.pop_back();
    std::vector<Value> indices =
        Digits(b_, has_query_axis ? block.matrix : b_.Binary(kAdd, first, row), outer);
    if (has_query_axis) indices.push_back(b_.Binary(kAdd, block.queries.begin, row));
    Point point(b_, schedule_);
    for (int axis = 0; axis < key_axis_; ++axis) point = point.Inside(axis, indices[axis], 1);
    body(point);
  });
}

void BlockSoftmax::Cover(IndexRange keys, const Point& row,
                         absl::FunctionRef<void(const Point&)> body) {
  CoverRange(b_, program_.formulas, schedule_, key_axis_, kernel_.extents[key_axis_], keys, row,
             body);
}

IndexRange BlockSoftmax::UnmaskedKeys(const QueryBlock& block, ExprId mask) {
  using enum ScalarOp;
  const int lanes = schedule_.lanes;
  const Value all_keys = b_.Size(kernel_.extents[key_axis_]);
  // In vectors. No scratch holds a block whose rows have 2^31 of them.
  const loop::Type counts = {DType::kI32, lanes};
  const Value none = b_.Constant(counts, std::numeric_limits<int32_t>::max());
  const Value zero = b_.Constant(counts, 0);
  const Value first = b_.Variable(none);
  const Value end = b_.Variable(zero);
  ForEachRow(block, [&](const Point& row) {
    Cover({b_.Index(0), all_keys}, row, [&](const Point& point) {
      const Copies holds = EvaluatorAt(point).Evaluate(mask);
      const Value vector =
          b_.Convert(b_.WithNumber(kDiv, point.index(key_axis_), lanes), DType::kI32);
      for (size_t copy = 0; copy < point.copies(); ++copy) {
        Value is_kept = loop::CopyOf(holds, copy);
        if (const std::optional<Value> active = point.MaskOf(copy))
          is_kept = b_.Binary(kAnd, is_kept, *active);
        const auto after = [&](size_t vectors) {
          return b_.Binary(kAdd, b_.Splat(vector, lanes), b_.Constant(counts, vectors));
        };
        b_.Set(first, b_.Binary(kMin, b_.Get(first), b_.Select(is_kept, after(copy), none)));
        b_.Set(end, b_.Binary(kMax, b_.Get(end), b_.Select(is_kept, after(copy + 1), zero)));
      }
    });
  });
  const auto key = [&](ScalarOp join, Value variable) {
    return b_.WithNumber(kMul, b_.Convert(b_.ReduceLanes(join, b_.Get(variable)), DType::kI64),
                         lanes);
  };
  const Value end_key = key(kMax, end);
  return {b_.Binary(kMin, key(kMin, first), end_key), b_.Binary(kMin, end_key, all_keys)};
}

IndexRange BlockSoftmax::KeysRead(const QueryBlock& block) {
  using enum ScalarOp;
  const int64_t step = schedule_.StepOf(key_axis_);
  const Extent& keys = kernel_.extents[key_axis_];
  if (keys.IsAtMost(step) || block.keys.end == b_.Size(keys)) return {b_.Index(0), b_.Size(keys)};
  return {
      b_.WithNumber(kAnd, block.keys.begin, -step),
      b_.WithSize(kMin, b_.WithNumber(kAnd, b_.WithNumber(kAdd, block.keys.end, step - 1), -step),
                  keys)};
}

void BlockSoftmax::Run(const QueryBlock& block) {
  const IndexRange keys = KeysRead(block);
  ForEachRow(block, [&](const Point& row) {
    for (const Stage& stage : plan_.stages) RunStage(stage, row, keys);
    loop::Evaluator evaluator = EvaluatorAt(row);
    EmitStores(plan_.row_stores, row, evaluator);
    for (const Store& store : kernel_.stores) {
      if (!values_.contains(store.access.buffer)) continue;
      const Value end = b_.Advance(RowOf(store.access.buffer), keys.end, 1);
      b_.Store(end, b_.Constant({b_.TypeOf(end).dtype, kZerosAfterRow}, 0),
               {.active_lanes = kZerosAfterRow});
    }
  });
}

void BlockSoftmax::RunStage(const Stage& stage, const Point& row, IndexRange keys) {
  std::vector<Accumulator> accumulators;
  accumulators.reserve(stage.reductions.size());
  for (const ExprId id : stage.reductions)
    accumulators.emplace_back(b_, schedule_, row, kernel_.exprs[id].combiner,
                              kernel_.exprs[id].dtype);
  const auto body = [&](const Point& point) { EmitBody(stage, point, accumulators); };
  const int64_t keys_per_total = kTripsPerTotal * schedule_.StepOf(key_axis_);
  if (accumulators.empty() || kernel_.extents[key_axis_].IsAtMost(keys_per_total)) {
    Cover(keys, row, body);
  } else {
    ForEachPiece(b_, keys, keys_per_total, [&](IndexRange piece) {
      Cover(piece, row, body);
      for (Accumulator& accumulator : accumulators) accumulator.EndBlock();
    });
  }
  for (size_t i = 0; i < accumulators.size(); ++i)
    finished_[stage.reductions[i]] = accumulators[i].Finish();
  for (const ExprId id : stage.kept) readable_[id] = kept_rows_.at(id);
}

void BlockSoftmax::EmitBody(const Stage& stage, const Point& point,
                            std::span<Accumulator> accumulators) {
  loop::Evaluator evaluator = EvaluatorAt(point);
  for (size_t i = 0; i < accumulators.size(); ++i)
    accumulators[i].Add(point, evaluator.Evaluate(kernel_.exprs[stage.reductions[i]].operands[0]));
  for (const ExprId id : stage.kept) StoreVectors(kept_rows_.at(id), point, evaluator.Evaluate(id));
  EmitStores(stage.stores, point, evaluator);
}

// All values first: a store may replace the scores that another value reads.
void BlockSoftmax::EmitStores(std::span<const Store* const> stores, const Point& point,
                              loop::Evaluator& evaluator) {
  for (const Store* store : stores) evaluator.Evaluate(store->value);
  for (const Store* store : stores) {
    const BufferId buffer = store->access.buffer;
    const Copies& values = evaluator.Evaluate(store->value);
    if (values_.contains(buffer)) StoreVectors(RowOf(buffer), point, values);
    if (!program_.buffers[buffer].is_local)
      point.Store(b_.PointerTo(buffer), store->access.strides, values);
  }
}

loop::Evaluator BlockSoftmax::EvaluatorAt(const Point& point) {
  return point.NewEvaluator(kernel_, [this, &point](ExprId id) { return LookUp(point, id); });
}

std::optional<Copies> BlockSoftmax::LookUp(const Point& point, ExprId id) {
  const Expr& expr = kernel_.exprs[id];
  if (expr.kind == Expr::Kind::kReduce) return finished_.at(id);
  if (readable_.contains(id)) return LoadVectors(readable_.at(id), point);
  if (expr.kind != Expr::Kind::kLoad) return std::nullopt;
  const BufferId buffer = kernel_.loads[expr.position].buffer;
  if (!values_.contains(buffer)) return std::nullopt;
  return LoadVectors(RowOf(buffer), point);
}

Copies BlockSoftmax::LoadVectors(Value row, const Point& point) {
  const int lanes = schedule_.lanes;
  Copies vectors;
  for (int64_t copy = 0; std::cmp_less(copy, point.copies()); ++copy)
    vectors.push_back(b_.Load(b_.Advance(row, point.index(key_axis_), 1), lanes,
                              {.offset = copy * lanes, .active_lanes = lanes}));
  return vectors;
}

void BlockSoftmax::StoreVectors(Value row, const Point& point, const Copies& values) {
  const int lanes = schedule_.lanes;
  const DType dtype = b_.TypeOf(row).dtype;
  for (int64_t copy = 0; std::cmp_less(copy, point.copies()); ++copy) {
    Value value = loop::CopyOf(values, copy);
    if (IsHalf(b_.TypeOf(value).dtype) && !IsHalf(dtype)) value = b_.Convert(value, DType::kF32);
    b_.Store(b_.Advance(row, point.index(key_axis_), 1), b_.Splat(b_.Convert(value, dtype), lanes),
             {.offset = copy * lanes, .active_lanes = lanes});
  }
}

}  // namespace opkiln::cpu
