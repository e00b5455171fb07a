#include "compiler/ops/value.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "compiler/graph/extent_arithmetic.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/number.h"
#include "compiler/graph/preconditions.h"
#include "compiler/graph/spelling.h"

namespace opkiln::ops {
namespace {

Value Beside(Value like, const Term& term) {
  return term.value ? *term.value : Full(like, {}, term);
}

Value ValueAmong(const Term& a, const Term& b) { return a.value ? *a.value : b.value.value(); }

}  // namespace

Extent Value::extent(int axis) const {
  return axis >= 0 && axis < rank() ? builder_->type(id_).shape[axis] : 1;
}

int64_t Value::StaticExtent(int axis) const {
  const Extent length = extent(axis);
  if (length.is_static()) return length.value();
  builder_->Refuse(Invalid("axis ", axis, " of ", FormatShape(shape()), " must be static"));
  return 1;
}

Value Unary(Op op, Value x) { return {x.builder(), x.builder().Apply(op, {x.id()})}; }

Value Binary(Op op, const Term& a, const Term& b) {
  const Value like = ValueAmong(a, b);
  return {like.builder(), like.builder().Apply(op, {Beside(like, a).id(), Beside(like, b).id()})};
}

Value Select(Value condition, const Term& a, const Term& b) {
  const Value like = ValueAmong(a, b);
  return {like.builder(), like.builder().Apply(Op::kSelect, {condition.id(), Beside(like, a).id(),
                                                             Beside(like, b).id()})};
}

Value Cast(Value x, DType dtype) {
  return x.dtype() == dtype ? x : Value(x.builder(), x.builder().Cast(x.id(), dtype));
}

Value Reshape(Value x, const Shape& shape) {
  return x.shape() == shape ? x : Value(x.builder(), x.builder().Reshape(x.id(), shape));
}

Value Broadcast(Value x, const Shape& shape) {
  return x.shape() == shape ? x : Value(x.builder(), x.builder().Broadcast(x.id(), shape));
}

Value Transpose(Value x, const std::vector<int>& axes) {
  if (std::ranges::is_sorted(axes)) return x;
  return {x.builder(), x.builder().Transpose(x.id(), axes)};
}

Value Window(Value x, int axis, const Extent& start, const Extent& length, int64_t step) {
  if (start == 0 && step == 1 && length == x.extent(axis)) return x;
  return {x.builder(), x.builder().Window(x.id(), axis, start, length, step)};
}

Value Narrow(Value x, int axis, const Extent& start, const Extent& length, int64_t step) {
  const Value window = Window(x, axis, start, length, step);
  GraphBuilder& builder = x.builder();
  if (!builder.status().ok() || length == 0) return window;
  for (const Extent& margin : WindowMargins(x.extent(axis), start, length, step)) {
    if (margin.factor() < 0) {
      builder.Refuse(Invalid(length, " elements from ", start, " do not lie within axis ", axis,
                             " of ", FormatShape(x.shape())));
    } else if (!IsNeverNegative(margin)) {
      builder.Require({margin, 0, kMaxElements, "a slice must lie within its axis"});
    }
  }
  return window;
}

Value Flipped(Value x, int axis) { return Window(x, axis, x.extent(axis) - 1, x.extent(axis), -1); }

Value Widen(Value x) { return Cast(x, ArithmeticType(x.dtype())); }

Value Reduce(Op op, Value x, const std::vector<int>& axes, bool keep_dims) {
  return {x.builder(), x.builder().Reduce(op, x.id(), axes, keep_dims)};
}

Value SumTo(Value x, const Shape& shape) {
  std::vector<int> axes;
  const int missing = x.rank() - static_cast<int>(shape.size());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis < missing || shape[axis - missing] != x.extent(axis)) axes.push_back(axis);
  }
  return Reshape(axes.empty() ? x : Reduce(Op::kReduceSum, x, axes), shape);
}

Value WithReducedAxes(Value reduced, Value x, const std::vector<int>& axes) {
  Shape shape = x.shape();
  for (const int axis : axes) shape = Replaced(std::move(shape), axis, {1});
  return Reshape(reduced, shape);
}

Value Scanned(Op op, Value x, int axis) {
  return {x.builder(), x.builder().Apply(op, {x.id()}, {.axis = axis})};
}

Value Gather(Value x, Value indices, int axis) {
  return {x.builder(), x.builder().Apply(Op::kGather, {x.id(), indices.id()}, {.axis = axis})};
}

Value Unfold(Value x, int axis, int64_t length, int64_t step) {
  GraphBuilder& b = x.builder();
  return {b, b.Apply(Op::kUnfold, {x.id()}, {.axis = axis, .step = step, .length = length})};
}

Value Contract(Value a, Value b, DType accumulator) {
  return {a.builder(), a.builder().Contract(a.id(), b.id(), accumulator)};
}

Value Barrier(Value x) { return Unary(Op::kBarrier, x); }

Value Scatter(Op op, Value base, Value indices, Value updates, int axis) {
  GraphBuilder& b = base.builder();
  return {b, b.Apply(op, {base.id(), indices.id(), updates.id()}, {.axis = axis})};
}

Value Full(Value like, const Shape& shape, const Term& number) {
  const DType dtype = like.dtype();
  Scalar value;
  if (const int64_t* whole = std::get_if<int64_t>(&number.number)) {
    value = IsFloat(dtype) ? Scalar(IntegerToFloat(*whole, DType::kI64, dtype))
                           : Scalar(WrapTo(dtype, *whole));
  } else {
    value = ScalarOf(dtype, std::get<double>(number.number));
  }
  return {like.builder(), like.builder().Constant({dtype, shape}, value)};
}

Value SizeOf(GraphBuilder& builder, const Extent& extent, DType dtype) {
  if (!extent.is_static()) return Cast({builder, builder.Size(extent)}, dtype);
  return {builder, builder.Literal(dtype, static_cast<double>(extent.value()))};
}

DType IndexType(const Extent& extent) {
  return extent.is_static() && extent.value() <= std::numeric_limits<int32_t>::max() ? DType::kI32
                                                                                     : DType::kI64;
}

Value Positions(GraphBuilder& builder, const Shape& shape, int axis, DType dtype) {
  return {builder,
          builder.Iota(Replaced(Shape(shape.size(), 1), axis, Part(shape, axis, axis + 1)), dtype)};
}

Value Positions(Value x, int axis) {
  return Positions(x.builder(), x.shape(), axis, IndexType(x.extent(axis)));
}

Shape Replaced(Shape shape, int axis, const Shape& extents) {
  if (axis < 0 || axis >= std::ssize(shape)) return shape;
  shape.insert(shape.erase(shape.begin() + axis), extents.begin(), extents.end());
  return shape;
}

Shape Part(const Shape& shape, int first, int last) {
  const int end = std::clamp(last, 0, static_cast<int>(shape.size()));
  return {shape.begin() + std::clamp(first, 0, end), shape.begin() + end};
}

std::vector<int> AllAxes(int rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Extent CountOver(Value x, const std::vector<int>& axes) {
  Extent count = 1;
  for (const int axis : axes) count *= x.extent(axis);
  return count;
}

}  // namespace opkiln::ops
