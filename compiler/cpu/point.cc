#include "compiler/cpu/point.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "compiler/loop/transpose.h"

namespace opkiln::cpu {

using loop::Copies;
using loop::Value;

Point::Point(StepBuilder& builder, const Schedule& schedule)
    : builder_(&builder),
      schedule_(&schedule),
      indices_(schedule.order.size(), builder.Index(0)),
      counts_(schedule.order.size(), 1) {}

Point Point::Inside(int axis, Value index, int64_t count) const {
  Point inside = *this;
  inside.indices_[axis] = index;
  inside.counts_[axis] = count;
  return inside;
}

size_t Point::copies() const {
  const int axis = schedule_->unroll_axis;
  return CeilDiv(counts_[axis], axis == schedule_->vector_axis ? schedule_->lanes : 1);
}

int Point::ActiveLanes(size_t copy) const {
  const int axis = schedule_->vector_axis;
  const int before = axis == schedule_->unroll_axis ? static_cast<int>(copy) * schedule_->lanes : 0;
  return std::min(static_cast<int>(counts_[axis]) - before, schedule_->lanes);
}

Point Point::InsideUpTo(Value index, Value end) const {
  Point inside = Inside(schedule_->vector_axis, index, schedule_->lanes);
  const Value left = builder_->WithNumber(
      ScalarOp::kMin, builder_->Binary(ScalarOp::kSub, end, index), schedule_->lanes);
  inside.mask_ =
      builder_->Binary(ScalarOp::kLess, builder_->LaneIndex({DType::kI32, schedule_->lanes}),
                       builder_->Convert(left, DType::kI32));
  return inside;
}

std::optional<Value> Point::MaskOf(size_t copy) const {
  if (mask_ || ActiveLanes(copy) == schedule_->lanes) return mask_;
  return builder_->LaneMask(ActiveLanes(copy), schedule_->lanes);
}

Position Point::PositionOf(const Shape& strides, size_t copy) const {
  Position position = {.lane_stride = strides[schedule_->vector_axis],
                       .lanes = schedule_->lanes,
                       .active_lanes = ActiveLanes(copy),
                       .mask = mask_};
  // From the outside in, so that each loop adds only its own term.
  for (const int axis : schedule_->order)
    position.terms.emplace_back(indices_[axis], strides[axis]);
  const int axis = schedule_->unroll_axis;
  builder_->Shift(
      position,
      static_cast<int64_t>(copy) * (axis == schedule_->vector_axis ? schedule_->lanes : 1),
      strides[axis]);
  return position;
}

bool Point::IsTransposed(const Shape& strides) const {
  return strides[schedule_->vector_axis] > 1 && strides[schedule_->unroll_axis] == 1 &&
         copies() > 1;
}

Position Point::RowOfBlock(const Shape& strides, int lane, int first_copy) const {
  Position row = PositionOf(strides, first_copy);
  builder_->Shift(row, lane, std::exchange(row.lane_stride, 1));
  row.active_lanes = std::min(schedule_->lanes, static_cast<int>(copies()) - first_copy);
  return row;
}

size_t Point::DistinctCopies(const Shape& strides) const {
  return strides[schedule_->unroll_axis] == 0 ? 1 : copies();
}

Copies Point::Count(DType dtype, const Counter& counter) const {
  Copies values;
  for (size_t copy = 0; copy < DistinctCopies(counter.strides); ++copy) {
    values.push_back(builder_->Count(dtype, PositionOf(counter.strides, copy), counter.base));
  }
  return values;
}

Copies Point::Read(const Access& access, std::span<const Copies* const> operands) const {
  const Shape& strides = access.strides;
  const LoadHints hints = {.has_masks = true};
  Copies values;
  if (access.is_indirect || !IsTransposed(strides)) {
    size_t count = DistinctCopies(strides);
    for (const Copies* operand : operands) count = std::max(count, operand->size());
    for (size_t copy = 0; copy < count; ++copy) {
      values.push_back(builder_->Read(access, PositionOf(strides, copy), operands, copy, hints));
    }
    return values;
  }
  const int lanes = schedule_->lanes;
  const DType dtype = builder_->TypeOf(builder_->PointerTo(access.buffer)).dtype;
  for (int first = 0; first < static_cast<int>(copies()); first += lanes) {
    std::vector<Value> rows(lanes, builder_->Constant({dtype, lanes}, 0));
    for (int lane = 0; lane < ActiveLanes(0); ++lane) {
      rows[lane] = builder_->Read(access, RowOfBlock(strides, lane, first), {}, 0, hints);
    }
    for (const Value column : loop::Transpose(*builder_, rows)) values.push_back(column);
  }
  values.resize(copies());
  return values;
}

Value Point::Load(Value base, const Shape& strides, size_t copy) const {
  const Position position = PositionOf(strides, copy);
  const Value pointer = builder_->Moved(base, position);
  const loop::Memory memory = StepBuilder::MemoryAt(position);
  return position.lane_stride == 0 ? builder_->Load(pointer, 1, memory)
                                   : builder_->Load(pointer, position.lanes, memory, mask_);
}

void Point::Store(Value base, const Shape& strides, const Copies& values, bool is_streaming) const {
  const bool is_vector = strides[schedule_->vector_axis] != 0;
  const int lanes = is_vector ? schedule_->lanes : 1;
  const auto vector_of = [&](size_t copy) {
    return builder_->Splat(loop::CopyOf(values, std::min(copy, copies() - 1)), lanes);
  };
  const auto store = [&](const Position& position, Value value) {
    loop::Memory memory = StepBuilder::MemoryAt(position);
    memory.is_aligned = memory.is_streaming = is_streaming;
    builder_->Store(builder_->Moved(base, position), value, memory,
                    is_vector ? mask_ : std::nullopt);
  };
  if (!IsTransposed(strides)) {
    for (size_t copy = 0; copy < DistinctCopies(strides); ++copy)
      store(PositionOf(strides, copy), vector_of(copy));
    return;
  }
  for (int first = 0; first < static_cast<int>(copies()); first += lanes) {
    std::vector<Value> columns(lanes);
    for (int column = 0; column < lanes; ++column) columns[column] = vector_of(first + column);
    const std::vector<Value> rows = loop::Transpose(*builder_, columns);
    for (int lane = 0; lane < ActiveLanes(0); ++lane)
      store(RowOfBlock(strides, lane, first), rows[lane]);
  }
}

}  // namespace opkiln::cpu
