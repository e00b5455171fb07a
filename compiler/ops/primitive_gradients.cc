#include "compiler/ops/primitive_gradients.h"

#include <algorithm>
#include <cstdlib>
#include <numbers>

#include "compiler/graph/extent_arithmetic.h"
#include "compiler/graph/infer.h"
#include "compiler/graph/number.h"
#include "compiler/graph/patterns.h"
#include "compiler/graph/spelling.h"
#include "compiler/ops/apply.h"
#include "compiler/ops/families.h"

namespace opkiln::ops {
namespace {

Value SumsFromEnd(Value x, int axis) {
  return Flipped(Scanned(Op::kCumSum, Flipped(x, axis), axis), axis);
}

Value OneForZero(Value x) { return Select(Equal(x, 0), 1, x); }
Value OneIf(Value condition, Value like) { return Cast(condition, like.dtype()); }

// The product of all factors but x, given how many are zero and the product of the others.
Value ProductWithout(Value x, Value zeros, Value product) {
  return Select(Equal(zeros, OneIf(Equal(x, 0), x)), product / OneForZero(x), 0);
}

// With `step - 1` zeros after each element.
Value Dilated(Value x, int axis, int64_t step) {
  const Shape shape = x.shape();
  const Value columns = Reshape(x, {ElementCount(Part(shape, 0, axis + 1)), 1,
                                    ElementCount(Part(shape, axis + 1, x.rank()))});
  return Reshape(Window(columns, 1, 0, step),
                 Replaced(shape, axis, {BoundedProduct(x.extent(axis), step)}));
}

// The gradient of one operand of one node.
class Derivative {
 public:
  Derivative(const Node& node, Value y, Value g, size_t position)
      : node_(node), y_(y), g_(g), position_(position) {}

  // Not present if it is zero.
  Value Gradient() const {
    switch (InfoOf(node_.op).kind) {
      case OpKind::kElementwise:
        return node_.operands.size() == 1 ? OfUnary() : OfSeveralOperands();
      case OpKind::kView:
        return OfView();
      case OpKind::kReduction:
        return OfReduction();
      case OpKind::kScan:
        return node_.op == Op::kCumSum ? SumsFromEnd(g_, axis()) : OfCumProd();
      case OpKind::kIndexing:
        return OfIndexing();
      case OpKind::kContraction:
        return OfContraction();
      case OpKind::kSource:
      case OpKind::kBarrier:
        break;
    }
    return g_;
  }

 private:
  Value Given(size_t position) const { return {g_.builder(), node_.operands[position]}; }
  Value Wide(size_t position) const { return Widen(Given(position)); }
  Value Zero() const { return {g_.builder(), -1}; }
  int axis() const { return node_.attributes.axes[0]; }

  Value Missing() const {
    g_.builder().Refuse(Invalid(DescribeNode(node_), " has no gradient"));
    return Zero();
  }

  Value OfUnary() const {
    const Op op = node_.op;
    if (op == Op::kCast) return g_;
    if (op >= Op::kFloor && op <= Op::kRoundEven) return Zero();
    const Value x = Wide(0);
    const Value y = Widen(y_);
    if (op == Op::kNeg) return -g_;
    if (op == Op::kAbs) return Select(x > 0, g_, Select(x < 0, -g_, 0));
    if (op == Op::kExp) return g_ * y;
    if (op == Op::kExp2) return g_ * y * std::numbers::ln2;
    if (op == Op::kExpm1) return g_ * Exp(x);
    if (op == Op::kLog) return g_ / x;
    if (op == Op::kLog1p) return g_ / (x + 1);
    if (op == Op::kSqrt) return g_ / (2 * y);
    if (op == Op::kTanh) return g_ * (1 - y * y);
    if (op == Op::kSin) return g_ * Unary(Op::kCos, x);
    if (op == Op::kCos) return g_ * -Unary(Op::kSin, x);
    if (op == Op::kTan) return g_ * (1 + y * y);
    if (op == Op::kAcos) return -g_ / Sqrt((1 - x) * (1 + x));
    if (op == Op::kErf) return g_ * (2 * std::numbers::inv_sqrtpi * Exp(-(x * x)));
    return Missing();
  }

  Value OfSeveralOperands() const {
    const Op op = node_.op;
    const bool is_first = position_ == 0;
    if (op == Op::kSelect)
      return position_ == 1 ? Select(Given(0), g_, 0) : Select(Given(0), 0, g_);
    if (op == Op::kAdd) return g_;
    if (op == Op::kSub) return is_first ? g_ : -g_;
    const Value own = Wide(position_);
    const Value other = Wide(1 - position_);
    if (op == Op::kMul) return g_ * other;
    if (op == Op::kDiv) return is_first ? g_ / other : -g_ * (Widen(y_) / own);
    if (op == Op::kPow && is_first) return OfBase(own, other);
    if (op == Op::kPow) return g_ * Select(Equal(other, 0) & (own >= 0), 0, Widen(y_) * Log(other));
    if (op != Op::kMaximum && op != Op::kMinimum) return Missing();
    const Value loses = op == Op::kMaximum ? own < other : own > other;
    return Select(Equal(own, other), g_ * 0.5, Select(loses, 0, g_));
  }

  Value OfBase(Value base, Value exponent) const {
    const Node given = g_.builder().node(node_.operands[1]);
    if (given.op != Op::kConstant)
      return Select(Equal(exponent, 0), 0, g_ * (exponent * Binary(Op::kPow, base, exponent - 1)));
    const double p = std::get<double>(given.attributes.value);
    if (p == 0) return Zero();
    return g_ * (p * (p == 2 ? base : Binary(Op::kPow, base, p - 1)));
  }

  Value OfView() const {
    if (node_.op == Op::kBroadcast) return g_;
    if (node_.op == Op::kReshape) return Reshape(g_, Given(0).shape());
    const std::vector<int>& order = node_.attributes.axes;
    std::vector<int> inverse(order.size());
    for (int i = 0; i < std::ssize(order); ++i) inverse[order[i]] = i;
    return Transpose(g_, inverse);
  }

  Value OfReduction() const {
    const std::vector<int>& axes = node_.attributes.axes;
    const Value g = WithReducedAxes(g_, Given(0), axes);
    if (node_.op == Op::kReduceSum) return Broadcast(g, Given(0).shape());
    const Value x = Wide(0);
    const auto count = [&](Value holds) {
      return Reduce(Op::kReduceSum, OneIf(holds, x), axes, /*keep_dims=*/true);
    };
    if (node_.op == Op::kReduceProd) {
      return g * ProductWithout(x, count(Equal(x, 0)),
                                Reduce(Op::kReduceProd, OneForZero(x), axes, /*keep_dims=*/true));
    }
    // Not y: a half type's may be rounded where x is not.
    const Value extreme = IsHalf(y_.dtype()) ? Reduce(node_.op, x, axes, /*keep_dims=*/true)
                                             : WithReducedAxes(y_, x, axes);
    const Value wins = Equal(x, extreme) | Unary(Op::kIsNan, x);
    return Select(wins, g / count(wins), 0);
  }

  // What follows the first zero has no effect on any result.
  Value OfCumProd() const {
    const Value x = Wide(0);
    const Value zeros = Scanned(Op::kCumSum, OneIf(Equal(x, 0), x), axis());
    const Value is_first_zero = Equal(x, 0) & Equal(zeros, 1);
    const Value without_it = Scanned(Op::kCumProd, Select(is_first_zero, 1, x), axis());
    return Select(Equal(zeros, 0), SumsFromEnd(g_ * Widen(y_), axis()) / OneForZero(x),
                  Select(is_first_zero, SumsFromEnd(g_ * without_it, axis()), 0));
  }

  Value OfIndexing() const {
    const Op op = node_.op;
    if (op == Op::kWindow) return OfWindow();
    if (op == Op::kUnfold) return SummedAt(UnfoldedPositions());
    if (op == Op::kGather) return SummedAt(Given(1));
    if (op == Op::kScatterSum) return ForOperand(g_);
    if (op == Op::kScatterProd) return OfScatterProd();
    if (op == Op::kScatterMax || op == Op::kScatterMin) return OfScatterExtreme();
    if (op == Op::kScatterAssign) return OfScatterAssign();
    return Missing();
  }

  Value OfWindow() const {
    const Attributes& window = node_.attributes;
    const int64_t step = window.length.IsAtMost(1) ? 1 : window.step;
    const Value dense = std::abs(step) == 1 ? g_ : Dilated(g_, axis(), std::abs(step));
    const Extent extent = Given(0).extent(axis());
    return step > 0 ? Window(dense, axis(), Extent(0) - window.start, extent)
                    : Window(dense, axis(), window.start, extent, -1);
  }

  Value UnfoldedPositions() const {
    const Shape runs = Part(g_.shape(), axis(), axis() + 2);
    const DType dtype = IndexType(Given(0).extent(axis()));
    return Positions(g_.builder(), runs, 0, dtype) * node_.attributes.step +
           Positions(g_.builder(), runs, 1, dtype);
  }

  Value SummedAt(Value indices) const {
    return Scatter(Op::kScatterSum, Full(g_, Given(0).shape(), 0), indices, g_, axis());
  }

  bool HasOwnIndices() const { return HasIndexPerUpdate(node_, g_.builder().graph().nodes); }

  Value Scattered(Op op, Value base, Value updates) const {
    return Scatter(op, base, Given(1), updates, axis());
  }

  // For each update of a scatter, the element of x that it goes to.
  Value AtUpdates(Value x) const {
    if (!HasOwnIndices()) return Gather(x, Given(1), axis());
    return {x.builder(), ApplyOperator(x.builder(), "take_along_axis", {x.id(), Given(1).id()},
                                       {{"axis", axis()}})};
  }

  Value ForOperand(Value x) const { return position_ == 0 ? x : AtUpdates(x); }

  Value OfScatterProd() const {
    const auto is_zero = [&](size_t position) { return OneIf(Equal(Wide(position), 0), g_); };
    const Value zeros = Scattered(Op::kScatterSum, is_zero(0), is_zero(2));
    const Value product = Scattered(Op::kScatterProd, OneForZero(Wide(0)), OneForZero(Wide(2)));
    return ForOperand(g_) * ProductWithout(Wide(position_), ForOperand(zeros), ForOperand(product));
  }

  Value OfScatterExtreme() const {
    const Value extreme = Scattered(node_.op, Wide(0), Wide(2));
    const Value base_wins = Equal(Wide(0), extreme);
    const Value update_wins = Equal(Wide(2), AtUpdates(extreme));
    const Value share =
        g_ / Scattered(Op::kScatterSum, OneIf(base_wins, g_), OneIf(update_wins, g_));
    return Select(position_ == 0 ? base_wins : update_wins, ForOperand(share), 0);
  }

  // Only the last update of an element has an effect.
  Value OfScatterAssign() const {
    if (position_ == 0) return Scattered(Op::kScatterAssign, g_, Full(g_, Given(2).shape(), 0));
    const Value indices = Given(1);
    const Value order(g_.builder(), g_.builder().Iota(indices.shape()));
    if (HasOwnIndices()) {
      const Value last = Scattered(Op::kScatterMax, Full(order, g_.shape(), -1), order);
      return Select(Equal(AtUpdates(last), order), AtUpdates(g_), 0);
    }
    const Value last =
        Scatter(Op::kScatterMax, Full(order, {g_.extent(axis())}, -1), indices, order, 0);
    const Value is_last = Reshape(Equal(Gather(last, indices, 0), order),
                                  Replaced(Shape(g_.rank(), 1), axis(), indices.shape()));
    return Select(is_last, AtUpdates(g_), 0);
  }

  // Products of bf16 stay so, as under autocast, since they have instructions of their own.
  Value OfContraction() const {
    const Value other = Given(1 - position_);
    const DType dtype = other.dtype() == DType::kBF16 ? DType::kBF16 : g_.dtype();
    const Value g = Cast(g_, dtype);
    const Value swapped =
        Transpose(Cast(RoundedFactor(other), dtype), LastTwoSwapped(other.rank()));
    return position_ == 0 ? Contract(g, swapped, g_.dtype()) : Contract(swapped, g, g_.dtype());
  }

  const Node& node_;
  Value y_;
  Value g_;
  size_t position_;
};

}  // namespace

void PrimitiveGradients(const Node& node, Value y, Value g,
                        absl::FunctionRef<bool(size_t position)> is_wanted,
                        absl::FunctionRef<void(size_t position, Value gradient)> give) {
  Extent start = 0;  // Of a concat's operand.
  for (size_t position = 0; position < node.operands.size(); ++position) {
    if (node.op != Op::kConcat) {
      if (is_wanted(position)) give(position, Derivative(node, y, g, position).Gradient());
      continue;
    }
    const int axis = node.attributes.axes[0];
    const Extent length = Value(g.builder(), node.operands[position]).extent(axis);
    if (is_wanted(position)) give(position, Window(g, axis, start, length));
    start = start + length;
  }
}

}  // namespace opkiln::ops
