#include "compiler/backends/cpu/contraction/indexed_rows.h"

#include "compiler/kernel/offsets.h"
#include "compiler/kernel/stages.h"

namespace opkiln::cpu {

using loop::Value;

bool CanIndexRows(const Program& program, const Kernel& kernel) {
  const auto& kind = std::get<ContractionKernel>(kernel.kind);
  const Expr& left = kernel.exprs[kernel.exprs[kind.sum].operands[0]];
  if (left.kind != Expr::Kind::kLoad || left.operands.empty() ||
      left.dtype != kernel.exprs[kind.sum].dtype)
    return false;
  const Expr& is_valid = kernel.exprs[left.operands[0]];
  if (is_valid.kind != Expr::Kind::kConstant || is_valid.bits == 0) return false;

  return IsSeparable(kernel, PlanStages(program, kernel).varying_axes, left.operands[1],
                     AxisBit(kind.m()), AxisBit(kind.k()));
}

IndexedRows::IndexedRows(ContractionContext& context)
    : c_(context),
      load_(context.kernel.exprs[context.left]),
      walk_(context, {context.m, context.k, context.n}, {context.n, 1, context.n}),
      table_(context.Allocate(DType::kI64, context.schedule.block_depth)) {}

Value IndexedRows::OffsetOf(Value row, Value k) {
  return walk_.Origin().Inside(c_.m, row, 1).Inside(c_.k, k, 1).OffsetOf(c_.kernel, load_);
}

void IndexedRows::MoveToDepth(IndexRange depth) {
  StepBuilder& b = c_.builder;
  b.Loop(depth.begin, depth.end, 1, [&](Value k) {
    const Value offset = c_.Sub(OffsetOf(b.Index(0), k), OffsetOf(b.Index(0), b.Index(0)));
    b.Store(b.Advance(table_, c_.Sub(k, depth.begin), 1), offset, {});
  });
}

void IndexedRows::MoveToRows(Value first, int64_t count) {
  StepBuilder& b = c_.builder;
  const Value base = b.PointerTo(c_.kernel.loads[load_.position].buffer);
  rows_.clear();
  row_pitch_ = c_.Sub(OffsetOf(b.Index(1), b.Index(0)), OffsetOf(b.Index(0), b.Index(0)));
  for (int64_t row = 0; row < count; ++row)
    rows_.push_back(
        b.Advance(base, OffsetOf(b.WithNumber(ScalarOp::kAdd, first, row), b.Index(0)), 1));
}

Value IndexedRows::OffsetAt(Value step) {
  return c_.builder.Load(c_.builder.Advance(table_, step, 1), 1, {});
}

void IndexedRows::Prefetch(Value step) {
  StepBuilder& b = c_.builder;
  const Value ahead = b.WithNumber(ScalarOp::kMul, row_pitch_, 2 * std::ssize(rows_));
  const Value offset = c_.Add(OffsetAt(step), ahead);
  for (const Value row : rows_) b.Prefetch(b.Advance(row, offset, 1));
}

Value IndexedRows::Read(int row, Value offset) {
  return c_.builder.Load(c_.builder.Advance(rows_[row], offset, 1), 1, {});
}

}  // namespace opkiln::cpu
