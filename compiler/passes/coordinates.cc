#include "compiler/passes/coordinates.h"

#include <algorithm>
#include <cstdlib>

#include "compiler/graph/extent_arithmetic.h"
#include "compiler/graph/infer.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/number.h"

namespace opkiln {

Frame Frame::Identity(const Shape& shape) {
  Frame frame = {shape, std::vector(shape.size(), Coordinate{.steps = Shape(shape.size(), 0)})};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) frame.coordinates[axis].steps[axis] = 1;
  }
  return frame;
}

std::optional<int> Frame::AxisFollowed(const Coordinate& coordinate, const Extent& extent) const {
  const Shape& steps = coordinate.steps;
  if (coordinate.start != 0 || coordinate.extra ||
      std::ranges::count(steps, 0) + 1 != std::ssize(steps))
    return std::nullopt;
  const auto axis = static_cast<int>(std::ranges::find(steps, 1) - steps.begin());
  if (axis == std::ssize(steps) || shape[axis] != extent) return std::nullopt;
  return axis;
}

NodeId CoordinateMath::Number(const Extent& number) {
  // Parts of an index may be out of range where their sum is not, so they must wrap.
  return number.is_static() ? b_.Constant({dtype_, {}}, WrapTo(dtype_, number.value()))
                            : b_.SignedSize(number);
}

NodeId CoordinateMath::Times(NodeId value, const Extent& factor) {
  return factor == 1 ? value : b_.Apply(Op::kMul, {value, Number(factor)});
}

void CoordinateMath::AddTo(std::optional<NodeId>& sum, NodeId term) {
  sum = sum ? b_.Apply(Op::kAdd, {*sum, term}) : term;
}

void CoordinateMath::Shift(Coordinate& coordinate, const Extent& count, const Extent& stride) {
  const Extent start = coordinate.start + BoundedProduct(count, stride);
  const auto [added, subtracted] = SplitBySign(start);
  if (start.is_static() || (CheckShape({added}).ok() && CheckShape({subtracted}).ok())) {
    coordinate.start = start;
  } else {
    AddTo(coordinate.extra, Times(Number(count), stride));
  }
}

NodeId CoordinateMath::Evaluate(const Coordinate& coordinate, const Shape& frame) {
  std::optional<NodeId> sum;
  if (coordinate.start != 0) sum = Number(coordinate.start);
  for (size_t axis = 0; axis < frame.size(); ++axis) {
    if (coordinate.steps[axis] == 0) continue;
    Shape line(frame.size(), 1);
    line[axis] = frame[axis];
    AddTo(sum, Times(b_.Iota(line, dtype_), coordinate.steps[axis]));
  }
  if (coordinate.extra) AddTo(sum, *coordinate.extra);
  return sum ? *sum : Number(0);
}

// As an unsigned number, a negative index is too large.
NodeId CoordinateMath::InRange(NodeId index, const Extent& extent) {
  const bool is_wide = dtype_ == DType::kI64 || ByteWidth(b_.type(index).dtype) == 8;
  const DType bits = is_wide ? DType::kU64 : DType::kU32;
  return b_.Apply(Op::kLess, {b_.Cast(index, bits), b_.Cast(Number(extent), bits)});
}

std::optional<NodeId> CoordinateMath::Both(std::optional<NodeId> a, std::optional<NodeId> b) {
  if (a && b && a != b) return b_.Apply(Op::kLogicalAnd, {*a, *b});
  return a ? a : b;
}

std::optional<NodeId> CoordinateMath::AllValid(const Frame& frame) {
  std::optional<NodeId> all;
  for (const Coordinate& coordinate : frame.coordinates) all = Both(all, coordinate.is_valid);
  return all;
}

Coordinate CoordinateMath::Stepped(Coordinate coordinate, const Extent& start, int64_t step,
                                   const Shape& frame) {
  if (step < 0) {
    return {start, Shape(frame.size(), 0), Times(Evaluate(coordinate, frame), step),
            coordinate.is_valid};
  }
  coordinate = Flatten({&coordinate, 1}, {step}, frame);
  Shift(coordinate, start, 1);
  return coordinate;
}

// An axis of the frame moves one coordinate at most, so steps never need adding.
Coordinate CoordinateMath::Flatten(std::span<const Coordinate> coordinates, const Shape& strides,
                                   const Shape& frame) {
  Coordinate sum = {.steps = Shape(frame.size(), 0)};
  for (size_t i = 0; i < coordinates.size(); ++i) {
    const auto& [start, steps, extra, is_valid] = coordinates[i];
    const Extent& stride = strides[i];
    if (stride == 0) continue;
    // Far outside a tensor, these would overflow. Nodes wrap instead, where nothing is valid
    // anyway.
    const auto fits = [&](int64_t n) { return std::abs(n) <= kMaxElements / stride.factor(); };
    if (!fits(start.factor()) || !std::ranges::all_of(steps, fits, &Extent::factor)) {
      AddTo(sum.extra, Times(Evaluate(coordinates[i], frame), stride));
    } else {
      for (size_t axis = 0; axis < frame.size(); ++axis) {
        if (steps[axis] != 0) sum.steps[axis] = steps[axis] * stride;
      }
      if (start != 0) Shift(sum, start, stride);
      if (extra) AddTo(sum.extra, Times(*extra, stride));
    }
    sum.is_valid = Both(sum.is_valid, is_valid);
  }
  return sum;
}

std::vector<Coordinate> CoordinateMath::Unflatten(const Coordinate& position, const Shape& shape,
                                                  const Shape& frame) {
  const Coordinate zero = {.steps = Shape(frame.size(), 0), .is_valid = position.is_valid};
  std::vector coordinates(shape.size(), zero);
  // Unsigned, so that a power of two is a shift.
  const DType bits = dtype_ == DType::kI64 ? DType::kU64 : DType::kU32;
  NodeId rest = b_.Cast(Evaluate(position, frame), bits);
  for (size_t axis = shape.size(); axis-- > 1;) {
    const NodeId extent =
        shape[axis].is_static()
            ? b_.Constant({bits, {}}, shape[axis].value())
            : b_.Apply(Op::kMaximum, {b_.Cast(Number(shape[axis]), bits), b_.Literal(bits, 1)});
    coordinates[axis].extra = b_.Cast(b_.Apply(Op::kRem, {rest, extent}), dtype_);
    rest = b_.Apply(Op::kDiv, {rest, extent});
  }
  coordinates.front().extra = b_.Cast(rest, dtype_);
  return coordinates;
}

}  // namespace opkiln
