#include "compiler/import/graph_kernel_ops.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/spelling.h"
#include "compiler/ops/apply.h"

namespace opkiln::graph_kernel {
namespace {

using Result = absl::StatusOr<NodeId>;

NodeId As(GraphBuilder& b, NodeId x, DType dtype) {
  return b.type(x).dtype == dtype ? x : b.Cast(x, dtype);
}

// A trailing literal operand, as in version 2, or else the attribute `name`.
absl::StatusOr<std::vector<int64_t>> Parameter(const Call& call, std::string_view name) {
  if (call.desc.operands.size() == call.operands.size()) {
    const auto attribute = call.desc.attributes.find(name);
    if (attribute != call.desc.attributes.end()) return attribute->second;
    return Invalid("needs integers as its attribute '", name, "' or as a last operand");
  }
  const TensorDesc& operand = call.desc.operands.back();
  if (!operand.is_literal || !IsInteger(operand.type.dtype)) {
    return Invalid("its '", name, "', ", Quoted(operand.name), ", must be an integer literal");
  }
  std::vector<int64_t> integers;
  for (const Scalar& value : operand.values) integers.push_back(std::get<int64_t>(value));
  return integers;
}

// Beside a FRACTAL_NZ operand, one of lower rank is meant to broadcast over the logical matrix.
absl::Status CheckLayouts(const OpDesc& desc) {
  const auto blocked = std::ranges::find_if(desc.operands, &TensorDesc::fractal_nz);
  if (blocked == desc.operands.end()) return absl::OkStatus();
  for (const TensorDesc& plain : desc.operands) {
    if (!plain.fractal_nz && ElementCount(plain.type.shape) > 1 &&
        plain.type.shape.size() < blocked->type.shape.size()) {
      return Invalid("mixing the FRACTAL_NZ operand ", Quoted(blocked->name), " with ",
                     Quoted(plain.name), " of shape ", FormatShape(plain.type.shape),
                     " in another layout is unsupported");
    }
  }
  return absl::OkStatus();
}

Result Elementwise(const Call& call) {
  OPKILN_RETURN_IF_ERROR(CheckLayouts(call.desc));
  return call.builder.Apply(call.op, {call.operands.begin(), call.operands.end()});
}

Result Reciprocal(const Call& call) {
  return ApplyOperator(call.builder, "reciprocal", {call.operands[0]});
}

Result Rsqrt(const Call& call) { return ApplyOperator(call.builder, "rsqrt", {call.operands[0]}); }

// Old Ascend requests hold truth values in floats, so these two convert as needed.
Result Logical(const Call& call) {
  OPKILN_RETURN_IF_ERROR(CheckLayouts(call.desc));
  GraphBuilder& b = call.builder;
  std::vector<NodeId> operands;
  for (const NodeId operand : call.operands) operands.push_back(As(b, operand, DType::kBool));
  return As(b, b.Apply(call.op, std::move(operands)), call.result().dtype);
}

Result Predicate(const Call& call) {
  OPKILN_RETURN_IF_ERROR(CheckLayouts(call.desc));
  GraphBuilder& b = call.builder;
  std::vector<NodeId> operands;
  for (const NodeId operand : call.operands) {
    // Ordering bools, or asking whether an integer is NaN, gives the same answer in f32.
    const bool legal = InfoOf(call.op).Accepts(b.type(operand).dtype);
    operands.push_back(legal ? operand : b.Cast(operand, DType::kF32));
  }
  return As(b, b.Apply(call.op, std::move(operands)), call.result().dtype);
}

Result Pow(const Call& call) {
  GraphBuilder& b = call.builder;
  const DType dtype = b.type(call.operands[0]).dtype;
  const Node exponent = b.node(call.operands[1]);
  if (!IsInteger(dtype) || exponent.type.dtype != dtype) return Elementwise(call);
  if (exponent.op != Op::kConstant || std::get<int64_t>(exponent.attributes.value) < 0) {
    return Invalid("on integers, the exponent must be a literal that is not negative");
  }
  NodeId square = call.operands[0];
  NodeId power = b.Broadcast(b.Literal(dtype, 1), b.type(square).shape);
  for (int64_t bits = std::get<int64_t>(exponent.attributes.value); bits != 0; bits /= 2) {
    if (bits % 2 != 0) power = b.Apply(Op::kMul, {power, square});
    square = b.Apply(Op::kMul, {square, square});
  }
  return power;
}

Result AddN(const Call& call) {
  OPKILN_RETURN_IF_ERROR(CheckLayouts(call.desc));
  NodeId sum = call.operands[0];
  for (const NodeId term : call.operands.subspan(1))
    sum = call.builder.Apply(Op::kAdd, {sum, term});
  return sum;
}

Result Select(const Call& call) {
  OPKILN_RETURN_IF_ERROR(CheckLayouts(call.desc));
  const auto x = call.operands;
  return call.builder.Apply(Op::kSelect, {As(call.builder, x[0], DType::kBool), x[1], x[2]});
}

Result CompareAndSelect(const Call& call) {
  OPKILN_RETURN_IF_ERROR(CheckLayouts(call.desc));
  const auto x = call.operands;
  return call.builder.Apply(Op::kSelect, {call.builder.Apply(call.op, {x[0], x[1]}), x[2], x[3]});
}

Result Cast(const Call& call) { return call.builder.Cast(call.operands[0], call.result().dtype); }

// The declared shape decides: the attribute may be absent, open or stale.
Result ToDeclaredShape(const Call& call) {
  return call.builder.Apply(call.op, {call.operands[0]}, {.shape = call.result().shape});
}

Result Identity(const Call& call) { return call.operands[0]; }

Result Transpose(const Call& call) {
  OPKILN_ASSIGN_OR_RETURN(std::vector<int64_t> axes, Parameter(call, "perm"));
  if (axes.empty() && call.desc.operands[0].declared_shape.empty()) return call.operands[0];
  return call.builder.Apply(Op::kTranspose, {call.operands[0]}, {.axes = std::move(axes)});
}

Result Tile(const Call& call) {
  GraphBuilder& b = call.builder;
  OPKILN_ASSIGN_OR_RETURN(std::vector<int64_t> multiples, Parameter(call, "multiples"));
  if (multiples.size() >= kMaxRank) return Invalid("the rank must be under ", kMaxRank);
  Shape shape = b.type(call.operands[0]).shape;
  const size_t rank = std::max(shape.size(), multiples.size());
  shape.insert(shape.begin(), rank - shape.size(), 1);
  multiples.insert(multiples.begin(), rank - multiples.size(), 1);
  NodeId x = b.Reshape(call.operands[0], shape);
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (multiples[axis] == 1) continue;
    Shape repeated = shape;
    if (shape[axis] != 1) {
      repeated.insert(repeated.begin() + axis, 1);
      x = b.Reshape(x, repeated);
    }
    repeated[axis] = multiples[axis];
    x = b.Broadcast(x, repeated);
    OPKILN_RETURN_IF_ERROR(b.status());  // So the product below does not overflow.
    shape[axis] *= multiples[axis];
    x = b.Reshape(x, shape);
  }
  return x;
}

Result ReduceWith(const Call& call, std::string_view name) {
  GraphBuilder& b = call.builder;
  NodeId x = call.operands[0];
  OPKILN_ASSIGN_OR_RETURN(const std::vector<int64_t> axes, Parameter(call, "axis"));
  if (axes.empty() && call.desc.Flag("skip_mode")) return x;
  NamedLiterals attributes = {{"keep_dims", call.result().shape.size() == b.type(x).shape.size()}};
  if (!axes.empty()) attributes.emplace_back("axes", axes);
  return ApplyOperator(b, name, {x}, attributes);
}

Result Reduce(const Call& call) { return ReduceWith(call, InfoOf(call.op).name); }
Result ReduceMean(const Call& call) { return ReduceWith(call, "reduce_mean"); }

Result ReduceTruths(const Call& call) {
  OPKILN_ASSIGN_OR_RETURN(
      const NodeId truth,
      ReduceWith(call, call.op == Op::kReduceMin ? "reduce_all" : "reduce_any"));
  return As(call.builder, truth, call.result().dtype);
}

Result ElemAny(const Call& call) {
  GraphBuilder& b = call.builder;
  NodeId positive = call.operands[0];
  if (const DType dtype = b.type(positive).dtype; dtype != DType::kBool) {
    positive = b.Apply(Op::kGreater, {positive, b.Literal(dtype, 0)});
  }
  return As(b, ApplyOperator(b, "reduce_any", {positive}), call.result().dtype);
}

constexpr bool kParameter = true;

constexpr auto kRules = std::to_array<OpRule>({
    {"Abs", 1, Elementwise, Op::kAbs},
    {"ACos", 1, Elementwise, Op::kAcos},
    {"Add", 2, Elementwise, Op::kAdd},
    {"AddN", OpRule::kVariadic, AddN},
    {"BroadcastTo", 1, ToDeclaredShape, Op::kBroadcast, kParameter},
    {"Cast", 1, Cast, Op::kCast, kParameter},
    {"Div", 2, Elementwise, Op::kDiv},
    {"ElemAny", 1, ElemAny},
    {"Equal", 2, Predicate, Op::kEqual},
    {"EquivFormat", 1, Identity},
    {"Exp", 1, Elementwise, Op::kExp},
    {"ExpandDims", 1, ToDeclaredShape, Op::kReshape, kParameter},
    {"Greater", 2, Predicate, Op::kGreater},
    {"GreaterEqual", 2, Predicate, Op::kGreaterEqual},
    {"IsInf", 1, Predicate, Op::kIsInf},
    {"IsNan", 1, Predicate, Op::kIsNan},
    {"Less", 2, Predicate, Op::kLess},
    {"LessEqual", 2, Predicate, Op::kLessEqual},
    {"Log", 1, Elementwise, Op::kLog},
    {"LogicalAnd", 2, Logical, Op::kLogicalAnd},
    {"LogicalNot", 1, Logical, Op::kLogicalNot},
    {"LogicalOr", 2, Logical, Op::kLogicalOr},
    {"Maximum", 2, Elementwise, Op::kMaximum},
    {"Minimum", 2, Elementwise, Op::kMinimum},
    {"Mul", 2, Elementwise, Op::kMul},
    {"Neg", 1, Elementwise, Op::kNeg},
    {"NotEqual", 2, Predicate, Op::kNotEqual},
    {"Pow", 2, Pow, Op::kPow},
    {"RealDiv", 2, Elementwise, Op::kDiv},
    {"Reciprocal", 1, Reciprocal},
    {"ReduceAll", 1, ReduceTruths, Op::kReduceMin, kParameter},
    {"ReduceAny", 1, ReduceTruths, Op::kReduceMax, kParameter},
    {"ReduceMax", 1, Reduce, Op::kReduceMax, kParameter},
    {"ReduceMean", 1, ReduceMean, Op::kReduceSum, kParameter},
    {"ReduceMin", 1, Reduce, Op::kReduceMin, kParameter},
    {"ReduceProd", 1, Reduce, Op::kReduceProd, kParameter},
    {"ReduceSum", 1, Reduce, Op::kReduceSum, kParameter},
    {"Reshape", 1, ToDeclaredShape, Op::kReshape, kParameter},
    {"Rsqrt", 1, Rsqrt},
    {"Select", 3, Select},
    {"SelectGT", 4, CompareAndSelect, Op::kGreater},
    {"SelectLT", 4, CompareAndSelect, Op::kLess},
    {"Sqrt", 1, Elementwise, Op::kSqrt},
    {"Squeeze", 1, ToDeclaredShape, Op::kReshape, kParameter},
    {"Sub", 2, Elementwise, Op::kSub},
    {"Tanh", 1, Elementwise, Op::kTanh},
    {"TensorAdd", 2, Elementwise, Op::kAdd},
    {"Tile", 1, Tile, Op::kBroadcast, kParameter},
    {"Transpose", 1, Transpose, Op::kTranspose, kParameter},
});

}  // namespace

absl::StatusOr<const OpRule*> FindOpRule(std::string_view name) {
  for (const OpRule& rule : kRules) {
    if (absl::EqualsIgnoreCase(rule.name, name)) return &rule;
  }
  std::string known;
  for (const OpRule& rule : kRules) absl::StrAppend(&known, rule.name, ", ");
  return Invalid("unsupported op; the ops are ", known, "Assign and InplaceAssign");
}

}  // namespace opkiln::graph_kernel
