// The arithmetic in which operators are written.

#ifndef OPKILN_COMPILER_OPS_VALUE_H_
#define OPKILN_COMPILER_OPS_VALUE_H_

#include <concepts>
#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/graph/builder.h"

namespace opkiln::ops {

// A node of a graph under construction. After the builder's first error every Value is a blank
// scalar and every function here does nothing, so an expansion need not check as it goes.
class Value {
 public:
  Value(GraphBuilder& builder, NodeId id) : builder_(&builder), id_(id) {}

  GraphBuilder& builder() const { return *builder_; }
  NodeId id() const { return id_; }
  // False for an optional operand that was left out.
  bool present() const { return id_ >= 0; }

  DType dtype() const { return builder_->type(id_).dtype; }
  Shape shape() const { return builder_->type(id_).shape; }
  int rank() const { return static_cast<int>(builder_->type(id_).shape.size()); }
  // 1 if there is no such axis.
  Extent extent(int axis) const;
  // Of an axis that must be static. Fails and gives 1 if it is not.
  int64_t StaticExtent(int axis) const;

 private:
  GraphBuilder* builder_;
  NodeId id_;
};

// A Value, or a number that takes the dtype of the Value beside it.
struct Term {
  // NOLINTBEGIN(google-explicit-constructor)
  Term(Value x) : value(x) {}
  Term(double x) : number(x) {}
  template <std::integral T>
  Term(T x) : number(static_cast<int64_t>(x)) {}
  // NOLINTEND(google-explicit-constructor)

  std::optional<Value> value;
  Scalar number;
};

Value Unary(Op op, Value x);
// At least one of the two is a Value.
Value Binary(Op op, const Term& a, const Term& b);
Value Select(Value condition, const Term& a, const Term& b);

inline Value operator-(Value x) { return Unary(Op::kNeg, x); }
inline Value operator!(Value x) { return Unary(Op::kLogicalNot, x); }
inline Value operator&(Value a, Value b) { return Binary(Op::kLogicalAnd, a, b); }
inline Value operator|(Value a, Value b) { return Binary(Op::kLogicalOr, a, b); }
inline Value operator+(const Term& a, const Term& b) { return Binary(Op::kAdd, a, b); }
inline Value operator-(const Term& a, const Term& b) { return Binary(Op::kSub, a, b); }
inline Value operator*(const Term& a, const Term& b) { return Binary(Op::kMul, a, b); }
inline Value operator/(const Term& a, const Term& b) { return Binary(Op::kDiv, a, b); }
inline Value operator>>(const Term& a, const Term& b) { return Binary(Op::kShiftRight, a, b); }
inline Value operator<(const Term& a, const Term& b) { return Binary(Op::kLess, a, b); }
inline Value operator<=(const Term& a, const Term& b) { return Binary(Op::kLessEqual, a, b); }
inline Value operator>(const Term& a, const Term& b) { return Binary(Op::kGreater, a, b); }
inline Value operator>=(const Term& a, const Term& b) { return Binary(Op::kGreaterEqual, a, b); }
inline Value Equal(const Term& a, const Term& b) { return Binary(Op::kEqual, a, b); }
inline Value NotEqual(const Term& a, const Term& b) { return Binary(Op::kNotEqual, a, b); }
inline Value Max(const Term& a, const Term& b) { return Binary(Op::kMaximum, a, b); }
inline Value Min(const Term& a, const Term& b) { return Binary(Op::kMinimum, a, b); }
inline Value BitAnd(const Term& a, const Term& b) { return Binary(Op::kBitAnd, a, b); }
inline Value Clamp(Value x, const Term& lo, const Term& hi) { return Min(Max(x, lo), hi); }
inline Value Abs(Value x) { return Unary(Op::kAbs, x); }
inline Value Exp(Value x) { return Unary(Op::kExp, x); }
inline Value Log(Value x) { return Unary(Op::kLog, x); }
inline Value Sqrt(Value x) { return Unary(Op::kSqrt, x); }

// These add no node where they would change nothing.
Value Cast(Value x, DType dtype);
Value Reshape(Value x, const Shape& shape);
Value Broadcast(Value x, const Shape& shape);
Value Transpose(Value x, const std::vector<int>& axes);
Value Window(Value x, int axis, const Extent& start, const Extent& length, int64_t step = 1);
// A window that must lie within x. For dynamic extents, that is a precondition.
Value Narrow(Value x, int axis, const Extent& start, const Extent& length, int64_t step = 1);
Value Flipped(Value x, int axis);
// To f32 from f16 and bf16, which cannot hold most constants.
Value Widen(Value x);

Value Reduce(Op op, Value x, const std::vector<int>& axes, bool keep_dims = false);
// Sums over the axes along which `shape` was broadcast.
Value SumTo(Value x, const Shape& shape);
// A reduction of x over `axes`, shaped to broadcast with x.
Value WithReducedAxes(Value reduced, Value x, const std::vector<int>& axes);
Value Scanned(Op op, Value x, int axis);
Value Gather(Value x, Value indices, int axis);
Value Unfold(Value x, int axis, int64_t length, int64_t step);
Value Contract(Value a, Value b, DType accumulator);
Value Barrier(Value x);
Value Scatter(Op op, Value base, Value indices, Value updates, int axis);

// A constant of x's dtype.
Value Full(Value like, const Shape& shape, const Term& number);
// An extent as a scalar.
Value SizeOf(GraphBuilder& builder, const Extent& extent, DType dtype);

// i32 if it holds every number up to `extent`, since it has twice the lanes. Else i64.
DType IndexType(const Extent& extent);
// 0, 1, ... along `axis` of `shape`. The other extents are 1.
Value Positions(GraphBuilder& builder, const Shape& shape, int axis, DType dtype);
Value Positions(Value x, int axis);

// `shape` with `extents` in place of `axis`, if it has that axis.
Shape Replaced(Shape shape, int axis, const Shape& extents);
// The axes from `first` up to `last`, as far as `shape` has them.
Shape Part(const Shape& shape, int first, int last);
std::vector<int> AllAxes(int rank);
// How many elements a reduction over `axes` combines.
Extent CountOver(Value x, const std::vector<int>& axes);

}  // namespace opkiln::ops

#endif  // OPKILN_COMPILER_OPS_VALUE_H_
