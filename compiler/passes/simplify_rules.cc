#include "compiler/passes/simplify_rules.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "compiler/graph/number.h"
#include "compiler/graph/op_table.h"
#include "compiler/interpreter/element.h"

namespace opkiln {
namespace {

using Match = std::optional<NodeId>;

NodeId Apply(RuleContext& c, Op op, std::vector<NodeId> operands) {
  return c.Emit({.op = op, .operands = std::move(operands)});
}

NodeId Splat(RuleContext& c, const TensorType& type, Scalar value) {
  return c.Emit({.op = Op::kConstant, .type = type, .attributes = {.value = value}});
}

NodeId Literal(RuleContext& c, DType dtype, double value) {
  return Splat(c, {dtype, {}}, ScalarOf(dtype, value));
}

// `x` with the type of `like`, which a constant operand may have made larger.
NodeId Stretch(RuleContext& c, NodeId x, const Node& like) {
  if (c.node(x).type == like.type) return x;
  return c.Emit({.op = Op::kBroadcast, .type = like.type, .operands = {x}});
}

std::optional<Element> ConstantOf(const RuleContext& c, NodeId id) {
  if (c.node(id).op != Op::kConstant) return std::nullopt;
  return Element::Of(c.node(id).attributes.value);
}

// Tells the float zeros apart.
bool IsConstant(const RuleContext& c, NodeId id, double value) {
  return ConstantOf(c, id) == Element::Of(ScalarOf(c.node(id).type.dtype, value));
}

// Of a commutative node with `value` as one operand, the other.
Match OtherThan(RuleContext& c, const Node& node, double value) {
  for (const int side : {0, 1}) {
    if (IsConstant(c, node.operands[side], value)) return Stretch(c, node.operands[1 - side], node);
  }
  return std::nullopt;
}

// How many elements a primitive reduction combines into each result, if that is static.
std::optional<int64_t> ReducedCount(const RuleContext& c, const Node& node) {
  const OpInfo& info = InfoOf(node.op);
  if (info.kind != OpKind::kReduction) return std::nullopt;
  Extent count = 1;
  for (const int axis : node.attributes.axes) count *= c.node(node.operands[0]).type.shape[axis];
  return count.is_static() ? std::optional(count.value()) : std::nullopt;
}

Match EmptyResult(RuleContext& c, const Node& node) {
  if (node.op == Op::kConstant || ElementCount(node.type.shape) != 0) return std::nullopt;
  return Splat(c, node.type, ScalarOf(node.type.dtype, 0));
}

Match ReduceNothing(RuleContext& c, const Node& node) {
  if (ReducedCount(c, node) != 0) return std::nullopt;
  return Splat(c, node.type, IdentityOf(node.op, node.type.dtype).ToScalar(node.type.dtype));
}

Match ReduceOneElement(RuleContext& c, const Node& node) {
  if (ReducedCount(c, node) != 1) return std::nullopt;
  return c.Emit({.op = Op::kReshape, .type = node.type, .operands = node.operands});
}

Match ContractNothing(RuleContext& c, const Node& node) {
  if (node.op != Op::kContract || c.node(node.operands[0]).type.shape.back() != 0)
    return std::nullopt;
  return Splat(c, node.type, ScalarOf(node.type.dtype, 0));
}

Match ScanOneElement(RuleContext& /*c*/, const Node& node) {
  if (InfoOf(node.op).kind != OpKind::kScan || node.type.shape[node.attributes.axes[0]] != 1)
    return std::nullopt;
  return node.operands[0];
}

Match ScatterNothing(RuleContext& c, const Node& node) {
  if (!IsScatter(node.op) || ElementCount(c.node(node.operands[2]).type.shape) != 0)
    return std::nullopt;
  return node.operands[0];
}

Match FoldSize(RuleContext& c, const Node& node) {
  if (node.op != Op::kSize || !node.attributes.length.is_static()) return std::nullopt;
  return Splat(c, node.type, node.attributes.length.value());
}

Match FoldView(RuleContext& c, const Node& node) {
  if (InfoOf(node.op).kind != OpKind::kView || !ConstantOf(c, node.operands[0])) {
    return std::nullopt;
  }
  return Splat(c, node.type, c.node(node.operands[0]).attributes.value);
}

Match FoldElementwise(RuleContext& c, const Node& node) {
  const OpInfo& info = InfoOf(node.op);
  if (info.kind != OpKind::kElementwise || info.internal) return std::nullopt;
  std::array<Element, kMaxArity> operands;
  for (int i = 0; i < info.arity; ++i) {
    const std::optional<Element> constant = ConstantOf(c, node.operands[i]);
    if (!constant) return std::nullopt;
    operands[i] = *constant;
  }
  const DType dtype = node.type.dtype;
  // A half constant cannot hold an unrounded value.
  if (IsHalf(dtype) && node.op != Op::kCast) return std::nullopt;
  // The last bit of an f64 would depend on the worker's C library.
  if (dtype == DType::kF64 && IsElementary(node.op)) return std::nullopt;
  // The launch must fail.
  if (DividesIntegers(node.op, dtype) && operands[1].integer() == 0) return std::nullopt;
  const Element value =
      Evaluate({node.op, c.node(node.operands.back()).type.dtype, dtype}, operands);
  return Splat(c, node.type,
               IsFloat(dtype) ? ScalarOf(dtype, value.real()) : value.ToScalar(dtype));
}

Match FoldReduction(RuleContext& c, const Node& node) {
  const int64_t count = ReducedCount(c, node).value_or(0);
  if (count == 0 || !ConstantOf(c, node.operands[0])) return std::nullopt;
  const DType dtype = node.type.dtype;
  const Scalar value = c.node(node.operands[0]).attributes.value;
  if (node.op == Op::kReduceMax || node.op == Op::kReduceMin) return Splat(c, node.type, value);
  if (node.op != Op::kReduceSum || IsHalf(dtype)) return std::nullopt;
  return Splat(c, node.type,
               IsFloat(dtype)
                   ? ScalarOf(dtype, std::get<double>(value) * static_cast<double>(count))
                   : Scalar(WrapTo(dtype, ScalarBits(value) * count)));
}

Match IdentityView(RuleContext& c, const Node& node) {
  if (InfoOf(node.op).kind != OpKind::kView || c.node(node.operands[0]).type != node.type ||
      !std::ranges::is_sorted(node.attributes.axes)) {
    return std::nullopt;
  }
  return node.operands[0];
}

Match ViewOfView(RuleContext& c, const Node& node) {
  if (InfoOf(node.op).kind != OpKind::kView) return std::nullopt;
  const Node& inner = c.node(node.operands[0]);
  if (inner.op != node.op) return std::nullopt;
  Node merged = node;
  merged.operands = inner.operands;
  for (int& axis : merged.attributes.axes) axis = inner.attributes.axes[axis];
  return c.Emit(std::move(merged));
}

// A cast from a half type to itself rounds, so it stays.
Match IdentityCast(RuleContext& c, const Node& node) {
  if (node.op != Op::kCast || IsHalf(node.type.dtype) ||
      c.node(node.operands[0]).type != node.type) {
    return std::nullopt;
  }
  return node.operands[0];
}

Match DoubleNegation(RuleContext& c, const Node& node) {
  if (node.op != Op::kNeg && node.op != Op::kLogicalNot) return std::nullopt;
  const Node& inner = c.node(node.operands[0]);
  return inner.op == node.op ? Match(inner.operands[0]) : std::nullopt;
}

// Only -0 is the identity of a float sum: -0 + 0 is +0.
Match AddZero(RuleContext& c, const Node& node) {
  return node.op == Op::kAdd ? OtherThan(c, node, -0.0) : std::nullopt;
}

Match SubtractZero(RuleContext& c, const Node& node) {
  if (node.op != Op::kSub || !IsConstant(c, node.operands[1], 0)) return std::nullopt;
  return Stretch(c, node.operands[0], node);
}

Match MultiplyByOne(RuleContext& c, const Node& node) {
  return node.op == Op::kMul ? OtherThan(c, node, 1) : std::nullopt;
}

Match DivideByPowerOfTwo(RuleContext& c, const Node& node) {
  const DType dtype = node.type.dtype;
  if (node.op != Op::kDiv || !IsFloat(dtype)) return std::nullopt;
  const std::optional<Element> divisor = ConstantOf(c, node.operands[1]);
  int exponent = 0;
  if (!divisor || std::abs(std::frexp(divisor->real(), &exponent)) != 0.5) return std::nullopt;
  const double factor = 1 / divisor->real();
  if (std::isinf(factor) || !Holds(dtype, factor)) return std::nullopt;
  return Stretch(c, Apply(c, Op::kMul, {node.operands[0], Literal(c, dtype, factor)}), node);
}

// Unlike sqrt, pow(x, 0.5) is +0 at -0 and +inf at -inf.
NodeId PowHalf(RuleContext& c, NodeId x, DType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return Apply(c, Op::kSelect,
               {Apply(c, Op::kEqual, {x, Literal(c, dtype, -kInfinity)}),
                Literal(c, dtype, kInfinity), Apply(c, Op::kAbs, {Apply(c, Op::kSqrt, {x})})});
}

// The roundings in f64 are far below the last bit of an f32, and it leaves its range only where the
// result does.
NodeId WholePowerOfF32(RuleContext& c, NodeId x, int exponent) {
  const auto cast = [&](NodeId id, DType dtype) {
    return c.Emit({.op = Op::kCast, .type = {dtype, c.node(id).type.shape}, .operands = {id}});
  };
  NodeId square = cast(x, DType::kF64);
  NodeId power = Literal(c, DType::kF64, 1);
  for (int rest = std::abs(exponent); rest > 0; rest /= 2) {
    if (rest % 2 != 0) power = Apply(c, Op::kMul, {power, square});
    square = Apply(c, Op::kMul, {square, square});
  }
  if (exponent < 0) power = Apply(c, Op::kDiv, {Literal(c, DType::kF64, 1), power});
  return cast(power, DType::kF32);
}

// Each rounds at most twice in its own type, and so is within 2 ULP.
Match Power(RuleContext& c, NodeId x, DType dtype, double exponent) {
  if (exponent == 0) return Literal(c, dtype, 1);
  if (exponent == 1) return x;
  if (exponent == 2) return Apply(c, Op::kMul, {x, x});
  if (exponent == 3) return Apply(c, Op::kMul, {Apply(c, Op::kMul, {x, x}), x});
  if (exponent == -1) return Apply(c, Op::kDiv, {Literal(c, dtype, 1), x});
  if (exponent == 0.5) return PowHalf(c, x, dtype);
  if (exponent == -0.5) return Apply(c, Op::kDiv, {Literal(c, dtype, 1), PowHalf(c, x, dtype)});
  if (exponent == 1.5) return Apply(c, Op::kMul, {Apply(c, Op::kAbs, {x}), PowHalf(c, x, dtype)});
  constexpr double kMaxWholeExponent = 64;
  if (dtype == DType::kF32 && c.has_f64() && exponent == std::trunc(exponent) &&
      std::abs(exponent) <= kMaxWholeExponent)
    return WholePowerOfF32(c, x, static_cast<int>(exponent));
  return std::nullopt;
}

Match ConstantExponent(RuleContext& c, const Node& node) {
  if (node.op != Op::kPow) return std::nullopt;
  const std::optional<Element> exponent = ConstantOf(c, node.operands[1]);
  if (!exponent) return std::nullopt;
  const Match power = Power(c, node.operands[0], node.type.dtype, exponent->real());
  return power ? Match(Stretch(c, *power, node)) : std::nullopt;
}

Match ConstantCondition(RuleContext& c, const Node& node) {
  if (node.op != Op::kSelect) return std::nullopt;
  const std::optional<Element> condition = ConstantOf(c, node.operands[0]);
  if (!condition) return std::nullopt;
  return Stretch(c, node.operands[condition->integer() != 0 ? 1 : 2], node);
}

constexpr auto kRules = std::to_array<SimplifyRule>({
    {"empty_result", EmptyResult},
    {"reduce_nothing", ReduceNothing},
    {"reduce_one_element", ReduceOneElement},
    {"contract_nothing", ContractNothing},
    {"scan_one_element", ScanOneElement},
    {"scatter_nothing", ScatterNothing},
    {"fold_size", FoldSize},
    {"fold_view", FoldView},
    {"fold_elementwise", FoldElementwise},
    {"fold_reduction", FoldReduction},
    {"identity_view", IdentityView},
    {"view_of_view", ViewOfView},
    {"identity_cast", IdentityCast},
    {"double_negation", DoubleNegation},
    {"add_zero", AddZero},
    {"subtract_zero", SubtractZero},
    {"multiply_by_one", MultiplyByOne},
    {"divide_by_power_of_two", DivideByPowerOfTwo},
    {"constant_exponent", ConstantExponent},
    {"constant_condition", ConstantCondition},
});

}  // namespace

std::span<const SimplifyRule> SimplifyRules() { return kRules; }

}  // namespace opkiln
