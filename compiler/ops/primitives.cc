// The registry's rows for the primitives, made from the operator table.

#include <algorithm>
#include <array>

#include "absl/strings/str_join.h"
#include "compiler/ops/families.h"

namespace opkiln::ops {
namespace {

struct Description {
  Op op;
  std::string_view summary;
  std::string_view example;
};

// A primitive that is missing here is described by the row that extends it.
constexpr auto kDescriptions = std::to_array<Description>({
    {Op::kSize, "An extent as an i64 scalar.", "input x: f32[n, 3]; output y = size(3 * n)"},
    {Op::kNeg, "`-x`."},
    {Op::kAbs, "The magnitude. The lowest signed integer stays as it is."},
    {Op::kExp, "`e^x`."},
    {Op::kTanh, "The hyperbolic tangent."},
    {Op::kAcos, "The arc cosine."},
    {Op::kSin, "The sine."},
    {Op::kCos, "The cosine."},
    {Op::kTan, "The tangent."},
    {Op::kErf, "The error function."},
    {Op::kLog1p, "`ln(1 + x)`, accurate near zero."},
    {Op::kSqrt, "The square root. NaN below zero."},
    {Op::kFloor, "Rounds down."},
    {Op::kCeil, "Rounds up."},
    {Op::kTrunc, "Rounds toward zero."},
    {Op::kRoundEven, "Rounds to the nearest whole number, and halves to even."},
    {Op::kIsNan, "bool: whether x is NaN."},
    {Op::kIsInf, "bool: whether x is infinite."},
    {Op::kAdd, "`a + b`."},
    {Op::kSub, "`a - b`."},
    {Op::kMul, "`a * b`."},
    {Op::kDiv, "`a / b`. Integers truncate, and a zero divisor fails the launch."},
    {Op::kRem, "The remainder of `div`, with the sign of a."},
    {Op::kBitAnd, "The bits that both have."},
    {Op::kBitOr, "The bits that either has."},
    {Op::kBitXor, "The bits that just one has."},
    {Op::kShiftLeft, "`a << b`. An amount that is negative or at least the width gives 0."},
    {Op::kShiftRight, "`a >> b`, keeping the sign. Such an amount shifts every bit out."},
    {Op::kPhilox, "The first two words of Philox4x32-10, for the key a and the counter b."},
    {Op::kMaximum, "The larger. NaN if either is; a tie, as of -0 and +0, gives b."},
    {Op::kMinimum, "The smaller, likewise."},
    {Op::kEqual, "bool: `a == b`."},
    {Op::kNotEqual, "bool: `a != b`."},
    {Op::kLess, "bool: `a < b`."},
    {Op::kLessEqual, "bool: `a <= b`."},
    {Op::kGreater, "bool: `a > b`."},
    {Op::kGreaterEqual, "bool: `a >= b`."},
    {Op::kSelect, "a where the condition holds, else b.",
     "input x: f32[4]; output y = select(x > 0, x, 0.1 * x)"},
    {Op::kBroadcast, "Stretches x to a shape, by NumPy's rules.",
     "input x: f32[3]; output y = broadcast(x, [2, 3])"},
    {Op::kReshape, "The same row-major elements. One extent may be -1.",
     "input x: f32[2, 6]; output y = reshape(x, [-1, 3])"},
    {Op::kTranspose, "Axis i is x's axis `axes[i]`. The default reverses them."},
    {Op::kReduceSum, "The sum. 0 over no elements."},
    {Op::kReduceProd, "The product. 1 over no elements."},
    {Op::kReduceMax, "The largest, or NaN if any is. The dtype's lowest value over no elements."},
    {Op::kReduceMin, "The smallest, or NaN if any is. The highest value over no elements."},
    {Op::kCumSum, "The inclusive running sum, in x's own dtype."},
    {Op::kCumProd, "The inclusive running product, in x's own dtype."},
    {Op::kWindow, "Element j along the axis is x's `start + j * step`, or 0 if it has none.",
     "input x: f32[5]; output y = window(x, axis=0, start=-1, length=4, step=2)"},
    {Op::kUnfold,
     "Replaces an axis with two, whose element (i, j) is x's `i * step + j`, for j below "
     "`length`.",
     "input x: f32[7]; output y = unfold(x, axis=0, length=3, step=2)"},
    {Op::kGather, "Picks along an axis, which the indices' axes replace.",
     "input x: f32[5, 3]; input i: i32[2]; output y = gather(x, i)"},
    {Op::kScatterSum,
     "x, with each update added where `gather` would read it. If the indices have the updates' "
     "shape, where `take_along_axis` would.",
     "input x: f32[5]; input u: f32[2]; output y = scatter_sum(x, [3, 3], u)"},
    {Op::kScatterProd, "The same with products.",
     "input x: f32[5]; input u: f32[2]; output y = scatter_prod(x, [3, 3], u)"},
    {Op::kScatterMax, "The same with maxima.",
     "input x: f32[5]; input u: f32[2]; output y = scatter_max(x, [3, 3], u)"},
    {Op::kScatterMin, "The same with minima.",
     "input x: f32[5]; input u: f32[2]; output y = scatter_min(x, [3, 3], u)"},
    {Op::kScatterAssign, "The same, but an element becomes its last update.",
     "input x: f32[5]; input u: f32[2]; output y = scatter_assign(x, [3, 3], u)"},
    {Op::kContract,
     "`[batch..., M, K]` times `[batch..., K, N]`, accumulated in `dtype`, which the result has "
     "too.",
     "input a: f32[2, 3]; input b: f32[3, 4]; output y = contract(a, b, dtype=f32)"},
    {Op::kBarrier, "x, which is stored and not fused with its users."},
});

std::string_view OperandsOf(const OpInfo& info) {
  if (info.arity == kVariadic) return "*xs";
  if (info.op == Op::kSelect) return "condition: condition, a, b";
  if (info.op == Op::kGather) return "x, indices: index";
  if (IsScatter(info.op)) return "x, indices: index, updates";
  if (info.op == Op::kContract) return "a: tensor, b: tensor";
  return info.arity == 1 ? "x" : "a, b";
}

std::string_view Declaration(Attribute attribute) {
  constexpr std::array kDeclarations = {
      "axes?: ints",       "axes?: ints",   "keep_dims: bool = false",
      "dtype: dtype",      "shape: shape",  "axis: int = 0",
      "start: extent = 0", "step: int = 1", "length: extent"};
  return kDeclarations.at(static_cast<size_t>(attribute));
}

std::string_view FamilyOf(const OpInfo& info) {
  if (info.op == Op::kPhilox) return kRandomFamily;
  if (info.op == Op::kGather || IsScatter(info.op)) return kIndexingFamily;
  if (info.kind == OpKind::kElementwise) return kElementwiseFamily;
  if (info.kind == OpKind::kReduction || info.kind == OpKind::kScan) return kReductionFamily;
  if (info.kind == OpKind::kContraction) return kProductFamily;
  return kShapeFamily;
}

}  // namespace

PrimitiveRow DescribePrimitive(const OpInfo& info) {
  std::vector<std::string_view> parameters;
  if (info.arity != 0) parameters.push_back(OperandsOf(info));
  for (const Attribute attribute : info.attributes) parameters.push_back(Declaration(attribute));
  PrimitiveRow row = {absl::StrCat(info.name, "(", absl::StrJoin(parameters, ", "), ")"),
                      FamilyOf(info)};
  if (const auto* found = std::ranges::find(kDescriptions, info.op, &Description::op);
      found != kDescriptions.end()) {
    row.summary = found->summary;
    row.example = found->example;
  }
  return row;
}

Value ExpandPrimitive(const OpInfo& info, const Call& call) {
  Arguments arguments;
  const auto read = [&]<typename T>(Attribute attribute, std::optional<T>& field) {
    const std::string_view name = AttributeName(attribute);
    if (info.Takes(attribute) && call.Has(name)) field = call.Get<T>(name);
  };
  read(Attribute::kAxes, arguments.axes);
  read(Attribute::kPermutation, arguments.axes);
  read(Attribute::kKeepDims, arguments.keep_dims);
  read(Attribute::kDType, arguments.dtype);
  read(Attribute::kShape, arguments.shape);
  read(Attribute::kAxis, arguments.axis);
  read(Attribute::kStart, arguments.start);
  read(Attribute::kStep, arguments.step);
  read(Attribute::kLength, arguments.length);
  std::vector<NodeId> operands;
  for (const Value& operand : call.Operands()) operands.push_back(operand.id());
  return {call.builder(), call.builder().Apply(info.op, std::move(operands), arguments)};
}

}  // namespace opkiln::ops
