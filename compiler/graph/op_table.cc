#include "compiler/graph/op_table.h"

#include <algorithm>
#include <array>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "compiler/graph/spelling.h"

namespace opkiln {
namespace {

constexpr std::array kDTypeOnly = {Attribute::kDType};
constexpr std::array kShapeOnly = {Attribute::kShape};
constexpr std::array kPermutationOnly = {Attribute::kPermutation};
constexpr std::array kAxesOnly = {Attribute::kAxes};
constexpr std::array kAxesAndKeepDims = {Attribute::kAxes, Attribute::kKeepDims};
constexpr std::array kAxesAndEpsilon = {Attribute::kAxes, Attribute::kEpsilon};

using enum DTypeClass;

constexpr OpInfo Elementwise(Op op, std::string_view name, int arity, DTypeClass dtypes) {
  return {op, name, arity, OpKind::kElementwise, dtypes};
}

constexpr OpInfo Reduction(Op op, std::string_view name, DTypeClass dtypes) {
  return {op, name, 1, OpKind::kReduction, dtypes, kAxesAndKeepDims};
}

constexpr OpInfo Predicate(Op op, std::string_view name, int arity, DTypeClass dtypes) {
  OpInfo info = Elementwise(op, name, arity, dtypes);
  info.yields_bool = true;
  return info;
}

constexpr OpInfo Commutative(OpInfo info) {
  info.commutative = true;
  return info;
}

constexpr OpInfo Composite(OpInfo info) {
  info.composite = true;
  return info;
}

constexpr std::array kOps = {
    OpInfo{Op::kInput, "input", 0, OpKind::kSource, kAny},
    OpInfo{Op::kConstant, "constant", 0, OpKind::kSource, kAny},
    Elementwise(Op::kNeg, "neg", 1, kNumber),
    Elementwise(Op::kAbs, "abs", 1, kNumber),
    Elementwise(Op::kExp, "exp", 1, kFloat),
    Elementwise(Op::kLog, "log", 1, kFloat),
    Elementwise(Op::kTanh, "tanh", 1, kFloat),
    Elementwise(Op::kAcos, "acos", 1, kFloat),
    Elementwise(Op::kSqrt, "sqrt", 1, kFloat),
    Predicate(Op::kIsNan, "is_nan", 1, kFloat),
    Predicate(Op::kIsInf, "is_inf", 1, kFloat),
    Elementwise(Op::kLogicalNot, "logical_not", 1, kBool),
    OpInfo{Op::kCast, "cast", 1, OpKind::kElementwise, kAny, kDTypeOnly},
    Commutative(Elementwise(Op::kAdd, "add", 2, kNumber)),
    Elementwise(Op::kSub, "sub", 2, kNumber),
    Commutative(Elementwise(Op::kMul, "mul", 2, kNumber)),
    Elementwise(Op::kDiv, "div", 2, kNumber),
    Elementwise(Op::kPow, "pow", 2, kFloat),
    Elementwise(Op::kMaximum, "maximum", 2, kAny),
    Elementwise(Op::kMinimum, "minimum", 2, kAny),
    Commutative(Predicate(Op::kEqual, "equal", 2, kAny)),
    Commutative(Predicate(Op::kNotEqual, "not_equal", 2, kAny)),
    Predicate(Op::kLess, "less", 2, kNumber),
    Predicate(Op::kLessEqual, "less_equal", 2, kNumber),
    Predicate(Op::kGreater, "greater", 2, kNumber),
    Predicate(Op::kGreaterEqual, "greater_equal", 2, kNumber),
    Commutative(Elementwise(Op::kLogicalAnd, "logical_and", 2, kBool)),
    Commutative(Elementwise(Op::kLogicalOr, "logical_or", 2, kBool)),
    Elementwise(Op::kSelect, "select", 3, kAny),
    OpInfo{Op::kBroadcast, "broadcast", 1, OpKind::kView, kAny, kShapeOnly},
    OpInfo{Op::kReshape, "reshape", 1, OpKind::kView, kAny, kShapeOnly},
    OpInfo{Op::kTranspose, "transpose", 1, OpKind::kView, kAny, kPermutationOnly},
    Reduction(Op::kReduceSum, "reduce_sum", kNumber),
    Reduction(Op::kReduceProd, "reduce_prod", kNumber),
    Reduction(Op::kReduceMax, "reduce_max", kAny),
    Reduction(Op::kReduceMin, "reduce_min", kAny),
    Composite(Elementwise(Op::kRsqrt, "rsqrt", 1, kFloat)),
    Composite(Elementwise(Op::kReciprocal, "reciprocal", 1, kFloat)),
    Composite(Reduction(Op::kReduceAll, "reduce_all", kBool)),
    Composite(Reduction(Op::kReduceAny, "reduce_any", kBool)),
    Composite(Reduction(Op::kReduceMean, "reduce_mean", kFloat)),
    Composite({Op::kSoftmax, "softmax", 1, OpKind::kNormalization, kFloat, kAxesOnly}),
    Composite({Op::kLayerNorm, "layer_norm", 3, OpKind::kNormalization, kFloat, kAxesAndEpsilon}),
};

constexpr bool RowsFollowTheEnum() {
  for (size_t i = 0; i < kOps.size(); ++i) {
    if (static_cast<size_t>(kOps[i].op) != i) return false;
  }
  return true;
}
static_assert(RowsFollowTheEnum());

}  // namespace

bool OpInfo::Accepts(DType dtype) const {
  switch (dtypes) {
    case kAny:
      return true;
    case kNumber:
      return dtype != DType::kBool;
    case kFloat:
      return IsFloat(dtype);
    case kBool:
      return dtype == DType::kBool;
  }
  return false;
}

bool OpInfo::Takes(Attribute attribute) const {
  return std::ranges::find(attributes, attribute) != attributes.end();
}

const OpInfo& InfoOf(Op op) { return kOps.at(static_cast<size_t>(op)); }

std::span<const OpInfo> AllOps() { return kOps; }

absl::StatusOr<Op> ParseOp(std::string_view name) {
  for (const OpInfo& info : kOps) {
    if (absl::EqualsIgnoreCase(info.name, name)) return info.op;
  }
  std::string known;
  for (const OpInfo& info : kOps) {
    if (info.kind != OpKind::kSource) absl::StrAppend(&known, known.empty() ? "" : ", ", info.name);
  }
  return Invalid("unknown operator ", Quoted(name), "; the operators are ", known);
}

std::string_view AttributeName(Attribute attribute) {
  constexpr std::array kNames = {"axes", "axes", "keep_dims", "dtype", "shape", "epsilon"};
  return kNames.at(static_cast<size_t>(attribute));
}

std::string_view DTypeClassName(DTypeClass dtypes) {
  constexpr std::array kNames = {"any dtype", "integers or floats", "floats", "bool"};
  return kNames.at(static_cast<size_t>(dtypes));
}

}  // namespace opkiln
