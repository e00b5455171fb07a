#include "compiler/cpu/point.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "compiler/loop/transpose.h"

namespace opkiln::cpu {

using loop::Copies;
using loop::Value;

Point::Point(loop::Builder& builder, const Schedule& schedule)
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

Value Point::Locate(Value base, std::span<const int64_t> strides) const {
  // From the outside in, so that each loop adds only its own term.
  for (const int axis : schedule_->order) {
    base = builder_->Advance(base, indices_[axis], strides[axis]);
  }
  return base;
}

loop::Memory Point::MemoryOf(std::span<const int64_t> strides, size_t copy) const {
  const int axis = schedule_->unroll_axis;
  const int64_t stride = strides[schedule_->vector_axis];
  return {.offset = static_cast<int64_t>(copy) * strides[axis] *
                    (axis == schedule_->vector_axis ? schedule_->lanes : 1),
          .stride = std::max<int64_t>(stride, 1),
          .active_lanes = stride == 0 ? 1 : ActiveLanes(copy)};
}

bool Point::IsTransposed(std::span<const int64_t> strides) const {
  return strides[schedule_->vector_axis] > 1 && strides[schedule_->unroll_axis] == 1 &&
         copies() > 1;
}

loop::Memory Point::RowOfBlock(std::span<const int64_t> strides, int lane, int first_copy) const {
  return {.offset = lane * strides[schedule_->vector_axis] + first_copy,
          .active_lanes = std::min(schedule_->lanes, static_cast<int>(copies()) - first_copy)};
}

size_t Point::DistinctCopies(std::span<const int64_t> strides) const {
  return strides[schedule_->unroll_axis] == 0 ? 1 : copies();
}

Copies Point::Load(Value base, std::span<const int64_t> strides) const {
  const Value pointer = Locate(base, strides);
  const int lanes = strides[schedule_->vector_axis] == 0 ? 1 : schedule_->lanes;
  Copies values;
  if (!IsTransposed(strides)) {
    for (size_t copy = 0; copy < DistinctCopies(strides); ++copy) {
      values.push_back(builder_->LoadInvariant(pointer, lanes, MemoryOf(strides, copy)));
    }
    return values;
  }
  for (int first = 0; first < static_cast<int>(copies()); first += lanes) {
    std::vector<Value> rows(lanes, builder_->Constant({builder_->TypeOf(base).dtype, lanes}, 0));
    for (int lane = 0; lane < ActiveLanes(0); ++lane) {
      rows[lane] = builder_->LoadInvariant(pointer, lanes, RowOfBlock(strides, lane, first));
    }
    for (const Value column : loop::Transpose(*builder_, rows)) values.push_back(column);
  }
  values.resize(copies());
  return values;
}

void Point::Store(Value base, std::span<const int64_t> strides, const Copies& values,
                  bool is_streaming) const {
  const Value pointer = Locate(base, strides);
  const int lanes = strides[schedule_->vector_axis] == 0 ? 1 : schedule_->lanes;
  const auto vector_of = [&](size_t copy) {
    return builder_->Splat(loop::CopyOf(values, std::min(copy, copies() - 1)), lanes);
  };
  if (!IsTransposed(strides)) {
    for (size_t copy = 0; copy < DistinctCopies(strides); ++copy) {
      loop::Memory memory = MemoryOf(strides, copy);
      memory.is_aligned = memory.is_streaming = is_streaming;
      builder_->Store(pointer, vector_of(copy), memory);
    }
    return;
  }
  for (int first = 0; first < static_cast<int>(copies()); first += lanes) {
    std::vector<Value> columns(lanes);
    for (int column = 0; column < lanes; ++column) columns[column] = vector_of(first + column);
    const std::vector<Value> rows = loop::Transpose(*builder_, columns);
    for (int lane = 0; lane < ActiveLanes(0); ++lane) {
      builder_->Store(pointer, rows[lane], RowOfBlock(strides, lane, first));
    }
  }
}

}  // namespace opkiln::cpu
