// Reductions and scans.

#include <array>

#include "compiler/graph/number.h"
#include "compiler/ops/apply.h"
#include "compiler/ops/families.h"

namespace opkiln::ops {
namespace {

using enum DTypeClass;

Results ReduceMean(const Call& c) {
  const Value x = c["x"];
  return Cast(Mean(Widen(x), c.Axes("axes", x.rank()), c.Bool("keep_dims")), x.dtype());
}

template <Op op>
Results ReduceTruths(const Call& c) {
  const Value x = c["x"];
  return Reduce(op, Cast(x, DType::kBool), c.Axes("axes", x.rank()), c.Bool("keep_dims"));
}

Results Product(const Call& c) {
  return Reduce(Op::kReduceProd, c["x"], c.Axes("axes", c["x"].rank()), c.Bool("keep_dims"));
}

template <Op extreme>
Results ArgExtreme(const Call& c) {
  const Value x = c["x"];
  const std::vector<int> axes =
      c.Has("axis") ? std::vector{c.Axis("axis", x.rank())} : AllAxes(x.rank());
  const Extent count = CountOver(x, axes);
  const auto dtype = c.Get<DType>("dtype");
  c.Require(count != 0, "needs an element to choose, but x has shape ", FormatShape(x.shape()));
  c.Require(count.factor() <= HighestInteger(dtype), DTypeName(dtype), " cannot count to ", count);
  c.RequirePositive(count, "argmax and argmin need an element to choose");
  if (dtype == DType::kI32)
    c.builder().Require({count, 0, HighestInteger(dtype), "positions are given as i32"});
  const Value position = c.Has("axis")
                             ? Positions(x, axes[0])
                             : Value(c.builder(), c.builder().Iota(x.shape(), IndexType(count)));
  Value wins = Equal(x, Reduce(extreme, x, axes, /*keep_dims=*/true));
  if (IsFloat(x.dtype())) wins = wins | Unary(Op::kIsNan, x);
  const Value candidate = Select(wins, position, HighestInteger(position.dtype()));
  return Cast(Reduce(Op::kReduceMin, candidate, axes, c.Bool("keep_dims")), dtype);
}

std::vector<int> VarianceAxes(const Call& c) {
  const std::vector<int> axes = c.Axes("dims", c["x"].rank());
  return axes.empty() ? AllAxes(c["x"].rank()) : axes;
}

// The plain sum of squares may overflow where the result does not. A second sum divides each term
// first, which in turn loses the smallest results, so it serves only then.
Results Variance(const Call& c) {
  const Value x = Widen(c["x"]);
  const std::vector<int> axes = VarianceAxes(c);
  const Value count = SizeOf(c.builder(), CountOver(x, axes), x.dtype());
  const Value freedom = Max(count - c.Float("correction"), 0);
  const Value deviation = x - Reduce(Op::kReduceSum, x / count, axes, /*keep_dims=*/true);
  const auto sum = [&](Value terms) {
    return Reduce(Op::kReduceSum, terms, axes, c.Bool("keepdim"));
  };
  const Value squares = sum(deviation * deviation);
  const Value mean_square = sum(deviation * (deviation * (1 / count)));
  return Cast(
      Select(Unary(Op::kIsInf, squares), mean_square * (count / freedom), squares / freedom),
      c["x"].dtype());
}

Value VarianceGradient(const Call& c, const Adjoint& a) {
  const Value x = Widen(c["x"]);
  const std::vector<int> axes = VarianceAxes(c);
  const Value count = SizeOf(c.builder(), CountOver(x, axes), x.dtype());
  const Value scale = WithReducedAxes(a.g, x, axes) * (2 / Max(count - c.Float("correction"), 0));
  return scale * (x - Mean(x, axes, /*keep_dims=*/true));
}

Results LogSumExp(const Call& c) {
  const Value x = Widen(c["x"]);
  const std::vector<int> axes = c.Axes("axes", x.rank());
  const Value largest = Reduce(Op::kReduceMax, x, axes, /*keep_dims=*/true);
  const Value peak = Select(Unary(Op::kIsInf, largest), 0, largest);
  const Value total = Reduce(Op::kReduceSum, Exp(x - peak), axes, c.Bool("keep_dims"));
  return Cast(Log(total) + Reshape(peak, total.shape()), c["x"].dtype());
}

Value LogSumExpGradient(const Call& c, const Adjoint& a) {
  const Value x = Widen(c["x"]);
  const std::vector<int> axes = c.Axes("axes", x.rank());
  const Value g = WithReducedAxes(a.g, x, axes);
  // A half type's rounding of y would be magnified.
  if (IsHalf(a.y.dtype())) {
    return g * Value(c.builder(),
                     ApplyOperator(c.builder(), "softmax", {x.id()},
                                   {{"axes", std::vector<int64_t>(axes.begin(), axes.end())}}));
  }
  return g * Exp(x - WithReducedAxes(a.y, x, axes));
}

Results L2Loss(const Call& c) {
  const Value x = c["x"];
  return Reshape(Reduce(Op::kReduceSum, x * 0.5 * x, AllAxes(x.rank())), {1});
}

template <Op op>
Results Scan(const Call& c) {
  Value x = c["x"];
  if (!IsFloat(x.dtype()) && x.dtype() != DType::kU64) x = Cast(x, DType::kI64);
  return Scanned(op, x, c.Axis("axis", x.rank()));
}

constexpr auto kReductionRows = std::to_array<Row>({
    {"reduce_mean(x, axes?: ints, keep_dims: bool = false)", kFloat, ReduceMean,
     "The mean. NaN over no elements."},
    {"reduce_all(x, axes?: ints, keep_dims: bool = false)", kAny, ReduceTruths<Op::kReduceMin>,
     "bool: whether no element is zero."},
    {"reduce_any(x, axes?: ints, keep_dims: bool = false)", kAny, ReduceTruths<Op::kReduceMax>,
     "bool: whether some element is not zero."},
    {"all(x, axes?: ints, keep_dims: bool = false)", kAny, ReduceTruths<Op::kReduceMin>,
     "The same as `reduce_all`."},
    {"any(x, axes?: ints, keep_dims: bool = false)", kAny, ReduceTruths<Op::kReduceMax>,
     "The same as `reduce_any`."},
    {"prod(x, axes?: ints, keep_dims: bool = false)", kNumber, Product,
     "The same as `reduce_prod`."},
    {"argmax(x, axis?: int, keep_dims: bool = false, dtype: dtype in [i32, i64] = i64)", kAny,
     ArgExtreme<Op::kReduceMax>,
     "The position of the first NaN, or else of the first largest element. Without an axis, the "
     "row-major position.",
     "input x: f32[2, 5]; output y = argmax(x, -1)"},
    {"argmin(x, axis?: int, keep_dims: bool = false, dtype: dtype in [i32, i64] = i64)", kAny,
     ArgExtreme<Op::kReduceMin>, "The same for the smallest."},
    {"var(x, dims?: ints, correction: float = 1, keepdim: bool = false)", kFloat, Variance,
     "`sum((x - mean)^2) / max(0, n - correction)`. No dims, or `[]`, means all.",
     "input x: f32[2, 5]; output y = var(x, dims=[1], correction=0)", VarianceGradient},
    {"logsumexp(x, axes?: ints, keep_dims: bool = false)", kFloat, LogSumExp,
     "`ln(sum(exp(x)))`, without overflow. -inf over no elements.", "", LogSumExpGradient},
    {"l2_loss(x)", kFloat, L2Loss, "`sum(x^2) / 2`, of shape `[1]`."},
    {"cumsum(x, axis: int)", kAny, Scan<Op::kCumSum>,
     "The inclusive running sum. Bools and integers give i64, but u64 stays.",
     "input x: i32[2, 5]; output y = cumsum(x, -1)"},
    {"cumprod(x, axis: int)", kAny, Scan<Op::kCumProd>, "The inclusive running product, likewise.",
     "input x: f32[2, 5]; output y = cumprod(x, -1)"},
});

}  // namespace

std::span<const Row> ReductionRows() { return kReductionRows; }

Value Mean(Value x, const std::vector<int>& axes, bool keep_dims) {
  return Reduce(Op::kReduceSum, x, axes, keep_dims) /
         SizeOf(x.builder(), CountOver(x, axes), x.dtype());
}

}  // namespace opkiln::ops
