#include "compiler/cuda/point.h"

#include <algorithm>
#include <bit>

#include "compiler/fusion/index_map.h"
#include "compiler/loop/transpose.h"

namespace opkiln::cuda {

using loop::Copies;
using loop::Value;

Guard Both(loop::Builder& builder, Guard a, Guard b) {
  if (a && b) return builder.Binary(ScalarOp::kAnd, *a, *b);
  return a ? a : b;
}

Point::Point(loop::Builder& builder, const Kernel& kernel, const Schedule& schedule,
             const Block& block, Value along_trip, Value across_trip)
    : builder_(builder),
      kernel_(kernel),
      schedule_(schedule),
      along_(PositionsIn(block.along(), along_trip, schedule.is_transpose)),
      across_(PositionsIn(block.across(), across_trip, /*adjacent=*/false)) {}

std::vector<Point::Position> Point::PositionsIn(const Place& place, Value trip,
                                                bool adjacent) const {
  const Dimension& d = *place.dimension;
  const auto plus_product = [&](Value sum, Value value, int64_t factor) {
    return builder_.Binary(ScalarOp::kAdd, sum, builder_.WithNumber(ScalarOp::kMul, value, factor));
  };
  Value first = builder_.WithNumber(ScalarOp::kMul, place.block, d.per_block());
  first = plus_product(first, place.thread, adjacent ? d.copies : 1);
  first = plus_product(first, trip, int64_t{d.copies} * d.threads);

  std::vector<Position> positions;
  if (adjacent) {
    // The size is a multiple of the copies, so they are all inside or all outside.
    Guard is_inside;
    if (d.is_ragged()) {
      is_inside = builder_.WithNumber(ScalarOp::kLess, first, d.size);
      first = builder_.WithNumber(ScalarOp::kMin, first, d.size - d.copies);
    }
    for (int copy = 0; copy < d.copies; ++copy) positions.push_back({first, copy, is_inside});
    return positions;
  }
  for (int64_t copy = 0; copy < d.copies; ++copy) {
    const int64_t offset = copy * d.threads;
    const int64_t furthest_end = d.blocks() * d.per_block() - (d.copies - 1 - copy) * d.threads;
    if (furthest_end <= d.size) {
      positions.push_back({first, offset, std::nullopt});
      continue;
    }
    const Value index = builder_.WithNumber(ScalarOp::kAdd, first, offset);
    positions.push_back({builder_.WithNumber(ScalarOp::kMin, index, d.size - 1), 0,
                         builder_.WithNumber(ScalarOp::kLess, index, d.size)});
  }
  return positions;
}

// Axes that are contiguous in this access merge, so a full-size operand needs no division.
Point::Address Point::Moved(Address address, const Dimension& dimension, const Position& position,
                            const Access& access) const {
  std::vector<int64_t> extents;
  std::vector<int64_t> strides;
  for (int axis = 0; axis < kernel_.rank(); ++axis) {
    if (!Contains(dimension.axes, axis)) continue;
    const int lanes = axis == kernel_.rank() - 1 ? schedule_.lanes : 1;
    extents.push_back(kernel_.extents[axis] / lanes);
    strides.push_back(access.strides[axis] * lanes);
  }
  const IndexMap map = IndexMap::Strided(extents, strides);
  const std::span<const IndexMap::Digit> digits = map.digits();
  if (digits.size() == 1) {
    return {builder_.Advance(address.pointer, position.index, digits[0].stride),
            address.offset + position.offset * digits[0].stride};
  }
  int64_t inside = 1;
  for (const auto [extent, stride] : digits) {
    // A digit that the offset cannot change is shared by the copies.
    const int64_t offset = position.offset % (inside * extent);
    Value digit = builder_.WithNumber(ScalarOp::kAdd, position.index, offset);
    digit = builder_.WithNumber(ScalarOp::kDiv, digit, inside);
    inside *= extent;
    if (inside < dimension.size) digit = builder_.WithNumber(ScalarOp::kRem, digit, extent);
    address.pointer = builder_.Advance(address.pointer, digit, stride);
  }
  return address;
}

Point::Address Point::AddressOf(Value base, const Access& access, size_t copy) const {
  const Address row = Moved({base, 0}, schedule_.across, across_[copy % across_.size()], access);
  return Moved(row, schedule_.along, along_[copy % along_.size()], access);
}

// Buffers are dense and aligned, and the lanes divide the innermost extent, so vectors are aligned.
loop::Memory Point::MemoryAt(const Address& address, const Access& access) const {
  const int64_t stride = access.strides.back();
  return {.offset = address.offset,
          .stride = std::max<int64_t>(stride, 1),
          .active_lanes = stride == 0 ? 1 : schedule_.lanes,
          .is_aligned = stride == 1};
}

bool Point::IsTransposed(const Access& access) const {
  return schedule_.is_transpose && schedule_.lanes > 1 &&
         schedule_.along.copies % schedule_.lanes == 0 && access.strides.back() > 1 &&
         access.strides[std::countr_zero(schedule_.along.axes)] == 1;
}

Copies Point::LoadTransposed(Value base, const Access& access, bool is_read_only) const {
  const int lanes = schedule_.lanes;
  Copies values;
  for (size_t first = 0; first < copies(); first += lanes) {
    const Address corner = AddressOf(base, access, first);
    std::vector<Value> rows(lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      rows[lane] = builder_.LoadInvariant(corner.pointer, lanes,
                                          {.offset = corner.offset + lane * access.strides.back(),
                                           .active_lanes = lanes,
                                           .is_aligned = true,
                                           .is_read_only = is_read_only});
    }
    for (const Value column : loop::Transpose(builder_, rows)) values.push_back(column);
  }
  return values;
}

Copies Point::Load(Value base, const Access& access, bool is_read_only) const {
  if (IsTransposed(access)) return LoadTransposed(base, access, is_read_only);
  Copies values;
  for (size_t copy = 0; copy < copies(); ++copy) {
    const Address address = AddressOf(base, access, copy);
    loop::Memory memory = MemoryAt(address, access);
    memory.is_read_only = is_read_only;
    values.push_back(builder_.LoadInvariant(address.pointer, memory.active_lanes, memory));
  }
  return values;
}

void Point::Store(Value base, const Access& access, size_t copy, Value value) const {
  const Address address = AddressOf(base, access, copy);
  const loop::Memory memory = MemoryAt(address, access);
  builder_.Store(address.pointer, builder_.Splat(value, memory.active_lanes), memory);
}

}  // namespace opkiln::cuda
