#include "compiler/backends/cuda/point.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "compiler/fusion/index_map.h"
#include "compiler/loop/transpose.h"

namespace opkiln::cuda {

using loop::Copies;
using loop::Value;

Guard Both(loop::Builder& builder, Guard a, Guard b) {
  if (a && b) return builder.Binary(ScalarOp::kAnd, *a, *b);
  return a ? a : b;
}

Point::Point(StepBuilder& builder, Program& program, const Kernel& kernel, const Schedule& schedule,
             const Block& block, Value along_trip, Value across_trip)
    : builder_(builder),
      program_(program),
      kernel_(kernel),
      schedule_(schedule),
      along_(CopyIndicesIn(block.along(), along_trip, schedule.Is<RegisterTranspose>())),
      across_(CopyIndicesIn(block.across(), across_trip, /*adjacent=*/false)) {}

std::vector<Point::CopyIndex> Point::CopyIndicesIn(const GridIndex& place, Value trip,
                                                   bool adjacent) const {
  const Dimension& d = *place.dimension;
  Value first = builder_.WithSize(ScalarOp::kMul, place.block, d.per_block());
  first = builder_.Binary(ScalarOp::kAdd, first,
                          builder_.WithSize(ScalarOp::kMul, place.thread, adjacent ? d.copies : 1));
  first = builder_.Binary(ScalarOp::kAdd, first,
                          builder_.WithSize(ScalarOp::kMul, trip, d.copies * d.threads));
  const auto clamped = [&](Value index, int span) {
    return CopyIndex{
        builder_.WithSize(ScalarOp::kMin, index, program_.formulas.Subtract(d.size, span)), 0,
        builder_.WithSize(ScalarOp::kLess, index, d.size)};
  };

  std::vector<CopyIndex> indices;
  if (adjacent) {
    // The size is a multiple of the copies, so they are all inside or all outside.
    const CopyIndex at = d.is_ragged() ? clamped(first, d.copies) : CopyIndex{first};
    for (int copy = 0; copy < d.copies; ++copy) indices.push_back({at.index, copy, at.is_inside});
    return indices;
  }
  for (int64_t copy = 0; copy < d.copies; ++copy) {
    const int64_t offset = copy * d.threads;
    const int64_t after = (d.copies - 1 - copy) * d.threads;
    const bool always_fits =
        !d.is_ragged() || ((d.size * d.trips).is_static() &&
                           (d.blocks * d.per_block()).value() - after <= d.size.value());
    indices.push_back(always_fits ? CopyIndex{first, offset}
                                  : clamped(builder_.WithSize(ScalarOp::kAdd, first, offset), 1));
  }
  return indices;
}

// Axes that are contiguous in this access merge, so a full-size operand needs no division.
void Point::AddTerms(Position& position, const Dimension& dimension, const CopyIndex& at,
                     const Shape& strides) const {
  Shape extents;
  Shape steps;
  for (int axis = 0; axis < kernel_.rank(); ++axis) {
    if (!Contains(dimension.axes, axis)) continue;
    const int lanes = axis == kernel_.rank() - 1 ? schedule_.lanes : 1;
    extents.push_back(kernel_.extents[axis] / lanes);
    steps.push_back(strides[axis] * lanes);
  }
  const IndexMap map = IndexMap::Strided(extents, steps);
  const std::span<const IndexMap::Digit> digits = map.digits();
  if (digits.size() == 1 && digits[0].stride.is_static()) {
    position.terms.emplace_back(at.index, digits[0].stride);
    position.offset += at.offset * digits[0].stride.value();
    return;
  }
  Extent inside = 1;
  for (const auto& [extent, stride] : digits) {
    const Extent through = inside * extent;
    // A digit that the offset cannot change is shared by the copies.
    Value digit = builder_.WithNumber(
        ScalarOp::kAdd, at.index, through.is_static() ? at.offset % through.value() : at.offset);
    digit = builder_.WithSize(ScalarOp::kDiv, digit, inside);
    if (IsLikelyLess(through, dimension.size))
      digit = builder_.WithSize(ScalarOp::kRem, digit, extent);
    position.terms.emplace_back(digit, stride);
    inside = through;
  }
}

Position Point::PositionOf(const Shape& strides, size_t copy) const {
  Position position = {.lane_stride = schedule_.lanes > 1 ? strides.back() : 0,
                       .lanes = schedule_.lanes,
                       .active_lanes = schedule_.lanes};
  AddTerms(position, schedule_.across, across_[copy % across_.size()], strides);
  AddTerms(position, schedule_.along, along_[copy % along_.size()], strides);
  return position;
}

// A buffer is aligned as far as its size is.
bool Point::IsAlignedAlong(const Access& access, int axis) const {
  const Extent lanes = schedule_.lanes;
  for (int other = 0; other < kernel_.rank(); ++other) {
    if (other == axis ? access.strides[other] != 1 : !lanes.Divides(access.strides[other]))
      return false;
  }
  return !access.is_indirect && lanes.Divides(access.offset) &&
         lanes.Divides(program_.buffers[access.buffer].elements);
}

bool Point::IsTransposed(const Access& access) const {
  return schedule_.Is<RegisterTranspose>() && schedule_.lanes > 1 &&
         schedule_.along.copies % schedule_.lanes == 0 && access.strides.back().MayExceed(1) &&
         IsAlignedAlong(access, std::countr_zero(schedule_.along.axes));
}

Copies Point::ReadTransposed(const Access& access, bool is_read_only) const {
  Copies values;
  for (size_t first = 0; first < copies(); first += schedule_.lanes) {
    std::vector<Value> rows;
    for (int lane = 0; lane < schedule_.lanes; ++lane) {
      Position row = PositionOf(access.strides, first);
      builder_.Shift(row, lane, std::exchange(row.lane_stride, 1));
      rows.push_back(
          builder_.Read(access, row, {}, 0, {.is_aligned = true, .is_read_only = is_read_only}));
    }
    for (const Value column : loop::Transpose(builder_, rows)) values.push_back(column);
  }
  return values;
}

Copies Point::MakeIota(DType dtype, const Iota& iota) const {
  Copies values;
  for (size_t copy = 0; copy < copies(); ++copy)
    values.push_back(builder_.MakeIota(dtype, PositionOf(iota.strides, copy), iota.base));
  return values;
}

Copies Point::Read(const Access& access, std::span<const Copies* const> operands,
                   bool is_read_only) const {
  if (IsTransposed(access)) return ReadTransposed(access, is_read_only);
  const LoadHints hints = {.is_aligned = IsAlignedAlong(access, kernel_.rank() - 1),
                           .is_read_only = is_read_only};
  Copies values;
  for (size_t copy = 0; copy < copies(); ++copy) {
    values.push_back(
        builder_.Read(access, PositionOf(access.strides, copy), operands, copy, hints));
  }
  return values;
}

void Point::Store(Value base, const Access& access, size_t copy, Value value) const {
  const Position position = PositionOf(access.strides, copy);
  loop::Memory memory = StepBuilder::MemoryAt(position);
  memory.is_aligned = IsAlignedAlong(access, kernel_.rank() - 1);
  builder_.Store(builder_.Moved(base, position), builder_.Splat(value, memory.active_lanes),
                 memory);
}

}  // namespace opkiln::cuda
