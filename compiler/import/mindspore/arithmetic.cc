// Elementwise ops and reductions.

#include "base/arithmetic.h"

#include <algorithm>
#include <array>
#include <limits>
#include <vector>

#include "base/status_macros.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/spelling.h"
#include "compiler/import/mindspore/ops.h"

namespace opkiln::graph_kernel {
namespace {

using ops::Value;
using Result = absl::StatusOr<Value>;

// Splits an axis into whole blocks and the place within one. An extent of 1 stretches over both.
Value InBlocks(Value x, int axis, int64_t size) {
  if (x.extent(axis) == 1) return Reshape(x, ops::Replaced(x.shape(), axis, {1, 1}));
  const int64_t blocks = CeilDiv(x.StaticExtent(axis), size);
  return Reshape(Window(x, axis, 0, blocks * size), ops::Replaced(x.shape(), axis, {blocks, size}));
}

// A row, a column or a whole matrix, such that it broadcasts against FRACTAL_NZ storage.
Value AsFractals(Value x, int64_t lanes) {
  if (x.rank() == 1) x = Reshape(x, {1, x.extent(0)});
  const int row = x.rank() - 2;
  std::vector<int> axes = ops::AllAxes(row);
  axes.insert(axes.end(), {row + 2, row, row + 1, row + 3});
  return Transpose(InBlocks(InBlocks(x, row + 1, lanes), row, 16), axes);
}

// Formats are only labels, so it is by its lower rank that an operand is known to be logical.
std::vector<Value> InOneLayout(const Call& call) {
  std::vector<Value> operands(call.operands.begin(), call.operands.end());
  const std::vector<TensorDesc>& tensors = call.desc.operands;
  const auto blocked = std::ranges::find_if(tensors, &TensorDesc::fractal_nz);
  if (blocked == tensors.end()) return operands;
  const int64_t lanes = blocked->type.shape.back() == 32 ? 32 : 16;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!tensors[i].fractal_nz && ElementCount(operands[i].shape()) != 1 &&
        operands[i].rank() + 2 <= std::ssize(call.result.shape)) {
      operands[i] = AsFractals(operands[i], lanes);
    }
  }
  return operands;
}

// The operands, ready to broadcast. An unknown extent is taken not to be one that stretches.
std::vector<Value> Aligned(const Call& call) {
  std::vector<Value> operands = InOneLayout(call);
  Shape from_right;
  for (const Value& x : operands) {
    from_right.resize(std::max<size_t>(from_right.size(), x.rank()), 1);
    for (int i = 0; i < x.rank(); ++i) {
      const Extent extent = x.extent(x.rank() - 1 - i);
      if (from_right[i] == 1) from_right[i] = extent;
      if (extent != 1 && extent != from_right[i]) call.dimensions.Meet(from_right[i], extent);
    }
  }
  for (Value& x : operands) x = call.dimensions.Current(x);
  return operands;
}

Result Elementwise(const Call& call) { return call.Apply(call.op, Aligned(call)); }

// Left to right. Bools add and multiply as in NumPy.
Result SumOrProduct(const Call& call) {
  const std::vector<Value> operands = Aligned(call);
  Value total = operands[0];
  const std::string_view logical = call.op == "add" ? "logical_or" : "logical_and";
  for (const Value& x : std::span(operands).subspan(1)) {
    const bool are_bools = total.dtype() == DType::kBool && x.dtype() == DType::kBool;
    total = call.Apply(are_bools ? logical : call.op, {total, x});
  }
  return total;
}

// Old Ascend requests hold truth values in floats, so the result is converted as needed.
Result Predicate(const Call& call) {
  std::vector<Value> operands = Aligned(call);
  for (Value& x : operands) {
    // Ordering bools, or asking whether an integer is NaN, gives the same answer in f32.
    if (!Contains(FindOperator(call.op)->dtypes, x.dtype())) x = Cast(x, DType::kF32);
  }
  return Cast(call.Apply(call.op, operands), call.result.dtype);
}

Result IsFinite(const Call& call) {
  const Value x = call.operands[0];
  const Value size = Abs(IsFloat(x.dtype()) ? x : Cast(x, DType::kF32));
  return Cast(size < std::numeric_limits<double>::infinity(), call.result.dtype);
}

// By squaring, with a step for each bit. A negative exponent truncates, so only 1 and -1 survive
// it.
Value IntegerPower(Value base, Value exponent) {
  Value power = Full(base, {}, 1);
  Value square = base;
  for (int bit = 0; bit < 8 * ByteWidth(base.dtype()); ++bit) {
    power = power * Select(Equal(BitAnd(exponent >> bit, 1), 1), square, 1);
    square = square * square;
  }
  if (IsUnsigned(base.dtype())) return power;
  return Select((exponent < 0) & NotEqual(Abs(base), 1), 0, power);
}

Result Pow(const Call& call) {
  const std::vector<Value> x = Aligned(call);
  if (!IsInteger(x[0].dtype())) return call.Apply("pow", x);
  if (const Node& exponent = call.builder.node(x[1].id());
      exponent.op == Op::kConstant && exponent.type == TensorType{x[0].dtype(), {1}}) {
    const int64_t p = std::get<int64_t>(exponent.attributes.value);
    if (p >= 0 && p <= std::numeric_limits<int32_t>::max()) {
      return call.Apply("pow", {x[0]}, {{"p", p}});
    }
  }
  return IntegerPower(x[0], x[1]);
}

Result Choose(const Call& call) {
  const std::vector<Value> x = Aligned(call);
  return Select(Cast(x[0], DType::kBool), x[1], x[2]);
}

Result CompareAndChoose(const Call& call) {
  const std::vector<Value> x = Aligned(call);
  return Select(call.Apply(call.op, {x[0], x[1]}), x[2], x[3]);
}

absl::StatusOr<Value> RoundToDecimals(const Call& call) {
  int64_t decimals = call.desc.IntegerOr("decimals", 0);
  if (!call.parameters.empty()) {
    OPKILN_ASSIGN_OR_RETURN(decimals, call.Integer("decimals"));
  }
  return call.Apply(call.op, {call.operands[0]}, {{"decimals", decimals}});
}

// Always a node, since a cast to a half type rounds.
Result Convert(const Call& call) {
  return Value(call.builder, call.builder.Cast(call.operands[0].id(), call.result.dtype));
}

Result Reduction(const Call& call) {
  const Value x = call.operands[0];
  OPKILN_ASSIGN_OR_RETURN(const std::vector<int64_t> axes, call.Integers("axis"));
  if (axes.empty() && call.desc.Flag("skip_mode")) return x;
  NamedLiterals attributes = {{"keep_dims", std::ssize(call.result.shape) == x.rank()}};
  if (!axes.empty()) attributes.emplace_back("axes", axes);
  return call.Apply(call.op, {x}, attributes);
}

Result ReduceTruths(const Call& call) {
  OPKILN_ASSIGN_OR_RETURN(const Value truth, Reduction(call));
  return Cast(truth, call.result.dtype);
}

Result ElemAny(const Call& call) {
  const Value x = call.operands[0];
  return Cast(call.Apply("reduce_any", {x.dtype() == DType::kBool ? x : x > 0}), call.result.dtype);
}

constexpr auto kArithmeticRules = std::to_array<OpRule>({
    {"Abs", 1, Elementwise, "abs"},
    {"ACos", 1, Elementwise, "acos"},
    {"Add", 2, SumOrProduct, "add"},
    {"AddN", OpRule::kVariadic, SumOrProduct, "add"},
    {"BitwiseAnd", 2, Elementwise, "bit_and"},
    {"BitwiseOr", 2, Elementwise, "bit_or"},
    {"BitwiseXor", 2, Elementwise, "bit_xor"},
    {"Cast", 1, Convert, "", 1},
    {"Ceil", 1, Elementwise, "ceil"},
    {"Cos", 1, Elementwise, "cos"},
    {"Div", 2, Elementwise, "div"},
    {"ElemAny", 1, ElemAny},
    {"Equal", 2, Predicate, "equal"},
    {"Erf", 1, Elementwise, "erf"},
    {"Exp", 1, Elementwise, "exp"},
    {"Expm1", 1, Elementwise, "expm1"},
    {"Floor", 1, Elementwise, "floor"},
    {"FloorDiv", 2, Elementwise, "floor_div"},
    {"FloorMod", 2, Elementwise, "floor_mod"},
    {"Greater", 2, Predicate, "greater"},
    {"GreaterEqual", 2, Predicate, "greater_equal"},
    {"IsFinite", 1, IsFinite},
    {"IsInf", 1, Predicate, "is_inf"},
    {"IsNan", 1, Predicate, "is_nan"},
    {"Less", 2, Predicate, "less"},
    {"LessEqual", 2, Predicate, "less_equal"},
    {"Log", 1, Elementwise, "log"},
    {"Log1p", 1, Elementwise, "log1p"},
    {"LogicalAnd", 2, Predicate, "logical_and"},
    {"LogicalNot", 1, Predicate, "logical_not"},
    {"LogicalOr", 2, Predicate, "logical_or"},
    {"Maximum", 2, Elementwise, "maximum"},
    {"Minimum", 2, Elementwise, "minimum"},
    {"Mod", 2, Elementwise, "mod"},
    {"Mul", 2, SumOrProduct, "mul"},
    {"Neg", 1, Elementwise, "neg"},
    {"NotEqual", 2, Predicate, "not_equal"},
    {"Pow", 2, Pow},
    {"RealDiv", 2, Elementwise, "div"},
    {"Reciprocal", 1, Elementwise, "reciprocal"},
    {"ReduceAll", 1, ReduceTruths, "reduce_all", 1},
    {"ReduceAny", 1, ReduceTruths, "reduce_any", 1},
    {"ReduceMax", 1, Reduction, "reduce_max", 1},
    {"ReduceMean", 1, Reduction, "reduce_mean", 1},
    {"ReduceMin", 1, Reduction, "reduce_min", 1},
    {"ReduceProd", 1, Reduction, "reduce_prod", 1},
    {"ReduceSum", 1, Reduction, "reduce_sum", 1},
    {"ReLU", 1, Elementwise, "relu"},
    {"Rint", 1, Elementwise, "round"},
    {"Round", 1, RoundToDecimals, "round", /*parameters=*/1},
    {"Rsqrt", 1, Elementwise, "rsqrt"},
    {"Select", 3, Choose},
    {"SelectGT", 4, CompareAndChoose, "greater"},
    {"SelectLT", 4, CompareAndChoose, "less"},
    {"Sigmoid", 1, Elementwise, "sigmoid"},
    {"Sign", 1, Elementwise, "sign"},
    {"Sin", 1, Elementwise, "sin"},
    {"Sqrt", 1, Elementwise, "sqrt"},
    {"Square", 1, Elementwise, "square"},
    {"Sub", 2, Elementwise, "sub"},
    {"Tan", 1, Elementwise, "tan"},
    {"Tanh", 1, Elementwise, "tanh"},
    {"TensorAdd", 2, SumOrProduct, "add"},
    {"Trunc", 1, Elementwise, "trunc"},
});

}  // namespace

std::span<const OpRule> ArithmeticRules() { return kArithmeticRules; }

}  // namespace opkiln::graph_kernel
