#include "compiler/backends/cpu/ranges.h"

namespace opkiln::cpu {

using loop::Value;

void ForEachPiece(loop::Builder& builder, IndexRange range, int64_t size,
                  absl::FunctionRef<void(IndexRange)> body) {
  builder.Loop(range.begin, range.end, size, [&](Value first) {
    body({first, builder.Binary(ScalarOp::kMin, builder.WithNumber(ScalarOp::kAdd, first, size),
                                range.end)});
  });
}

void CoverRange(StepBuilder& builder, Formulas& formulas, const Schedule& schedule, int axis,
                const Extent& extent, IndexRange range, const Point& outside,
                absl::FunctionRef<void(const Point&)> body, int step) {
  if (step == 0) step = static_cast<int>(schedule.StepOf(axis));
  const auto visit = [&](Value index, int count) { body(outside.Inside(axis, index, count)); };
  if (extent.IsAtMost(step)) {
    visit(builder.Pinned(builder.Index(0)), static_cast<int>(extent.value()));
    return;
  }
  const Extent whole = formulas.FloorDiv(extent, step) * step;
  const Value steps_end =
      whole == extent ? range.end : builder.WithSize(ScalarOp::kMin, range.end, whole);
  builder.Loop(range.begin, steps_end, step, [&](Value index) { visit(index, step); });
  if (whole == extent) return;
  if (extent.is_static()) {
    builder.If(builder.Binary(ScalarOp::kLess, steps_end, range.end), [&] {
      visit(builder.Pinned(steps_end), static_cast<int>(extent.value() - whole.value()));
    });
    return;
  }
  // A range may lie wholly within the tail.
  const Value first = builder.Binary(ScalarOp::kMax, range.begin, steps_end);
  if (axis == schedule.vector_axis) {
    builder.Loop(first, range.end, schedule.lanes,
                 [&](Value index) { body(outside.InsideUpTo(index, range.end)); });
  } else {
    builder.Loop(first, range.end, 1, [&](Value index) { visit(index, 1); });
  }
}

std::vector<Value> Digits(StepBuilder& builder, Value position, const Shape& shape) {
  std::vector<Value> digits(shape.size(), position);
  for (size_t axis = shape.size(); axis-- > 1;) {
    digits[axis] = builder.WithSize(ScalarOp::kRem, position, shape[axis]);
    digits[0] = position = builder.WithSize(ScalarOp::kDiv, position, shape[axis]);
  }
  return digits;
}

}  // namespace opkiln::cpu
