#include "compiler/graph/op_table.h"

#include <algorithm>
#include <array>

namespace opkiln {
namespace {

constexpr std::array kDTypeOnly = {Attribute::kDType};
constexpr std::array kShapeOnly = {Attribute::kShape};
constexpr std::array kPermutationOnly = {Attribute::kPermutation};
constexpr std::array kAxesAndKeepDims = {Attribute::kAxes, Attribute::kKeepDims};
constexpr std::array kAxisOnly = {Attribute::kAxis};
constexpr std::array kLengthOnly = {Attribute::kLength};
constexpr std::array kShapeAndDType = {Attribute::kShape, Attribute::kDType};
constexpr std::array kWindowAttributes = {Attribute::kAxis, Attribute::kStart, Attribute::kLength,
                                          Attribute::kStep};
constexpr std::array kConcatAttributes = {Attribute::kAxis, Attribute::kLength};
constexpr std::array kUnfoldAttributes = {Attribute::kAxis, Attribute::kLength, Attribute::kStep};

using enum DTypeClass;

constexpr OpInfo Elementwise(Op op, std::string_view name, int arity, DTypeClass dtypes) {
  return {op, name, arity, OpKind::kElementwise, dtypes};
}

constexpr OpInfo Folding(Op combiner, OpInfo info) {
  info.combiner = std::optional(combiner);
  return info;
}

constexpr OpInfo Reduction(Op op, std::string_view name, DTypeClass dtypes, Op combiner) {
  return Folding(combiner, {op, name, 1, OpKind::kReduction, dtypes, kAxesAndKeepDims});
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

constexpr OpInfo Internal(OpInfo info) {
  info.internal = true;
  return info;
}

constexpr OpInfo Scatter(Op op, std::string_view name, Op combiner) {
  return Folding(combiner, {op, name, 3, OpKind::kIndexing, kNumber, kAxisOnly});
}

constexpr std::array kOps = {
    OpInfo{Op::kInput, "input", 0, OpKind::kSource, kAny},
    OpInfo{Op::kConstant, "constant", 0, OpKind::kSource, kAny},
    OpInfo{Op::kTable, "table", 0, OpKind::kSource, kAny},
    OpInfo{Op::kIota, "iota", 0, OpKind::kSource, kInteger, kShapeAndDType},
    OpInfo{Op::kSize, "size", 0, OpKind::kSource, kInteger, kLengthOnly},
    Elementwise(Op::kNeg, "neg", 1, kNumber),
    Elementwise(Op::kAbs, "abs", 1, kNumber),
    Elementwise(Op::kExp, "exp", 1, kFloat),
    Elementwise(Op::kLog, "log", 1, kFloat),
    Elementwise(Op::kTanh, "tanh", 1, kFloat),
    Elementwise(Op::kAcos, "acos", 1, kFloat),
    Elementwise(Op::kSin, "sin", 1, kFloat),
    Elementwise(Op::kCos, "cos", 1, kFloat),
    Elementwise(Op::kTan, "tan", 1, kFloat),
    Elementwise(Op::kErf, "erf", 1, kFloat),
    Elementwise(Op::kExp2, "exp2", 1, kFloat),
    Elementwise(Op::kExpm1, "expm1", 1, kFloat),
    Elementwise(Op::kLog1p, "log1p", 1, kFloat),
    Elementwise(Op::kSqrt, "sqrt", 1, kFloat),
    Elementwise(Op::kFloor, "floor", 1, kFloat),
    Elementwise(Op::kCeil, "ceil", 1, kFloat),
    Elementwise(Op::kTrunc, "trunc", 1, kFloat),
    Elementwise(Op::kRoundEven, "round_even", 1, kFloat),
    Predicate(Op::kSignBit, "signbit", 1, kFloat),
    Predicate(Op::kIsNan, "is_nan", 1, kFloat),
    Predicate(Op::kIsInf, "is_inf", 1, kFloat),
    Elementwise(Op::kLogicalNot, "logical_not", 1, kBool),
    OpInfo{Op::kCast, "cast", 1, OpKind::kElementwise, kAny, kDTypeOnly},
    Commutative(Elementwise(Op::kAdd, "add", 2, kNumber)),
    Elementwise(Op::kSub, "sub", 2, kNumber),
    Commutative(Elementwise(Op::kMul, "mul", 2, kNumber)),
    Elementwise(Op::kDiv, "div", 2, kNumber),
    Elementwise(Op::kRem, "rem", 2, kInteger),
    Commutative(Elementwise(Op::kBitAnd, "bit_and", 2, kInteger)),
    Commutative(Elementwise(Op::kBitOr, "bit_or", 2, kInteger)),
    Commutative(Elementwise(Op::kBitXor, "bit_xor", 2, kInteger)),
    Elementwise(Op::kShiftLeft, "shift_left", 2, kInteger),
    Elementwise(Op::kShiftRight, "shift_right", 2, kInteger),
    Elementwise(Op::kPhilox, "philox", 2, kU64),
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
    Reduction(Op::kReduceSum, "reduce_sum", kNumber, Op::kAdd),
    Reduction(Op::kReduceProd, "reduce_prod", kNumber, Op::kMul),
    Reduction(Op::kReduceMax, "reduce_max", kAny, Op::kMaximum),
    Reduction(Op::kReduceMin, "reduce_min", kAny, Op::kMinimum),
    Folding(Op::kAdd, {Op::kCumSum, "running_sum", 1, OpKind::kScan, kNumber, kAxisOnly}),
    Folding(Op::kMul, {Op::kCumProd, "running_prod", 1, OpKind::kScan, kNumber, kAxisOnly}),
    OpInfo{Op::kWindow, "window", 1, OpKind::kIndexing, kAny, kWindowAttributes},
    OpInfo{Op::kUnfold, "unfold", 1, OpKind::kIndexing, kAny, kUnfoldAttributes},
    OpInfo{Op::kConcat, "concat", kVariadic, OpKind::kIndexing, kAny, kConcatAttributes},
    OpInfo{Op::kGather, "gather", 2, OpKind::kIndexing, kAny, kAxisOnly},
    Scatter(Op::kScatterSum, "scatter_sum", Op::kAdd),
    Scatter(Op::kScatterProd, "scatter_prod", Op::kMul),
    Scatter(Op::kScatterMax, "scatter_max", Op::kMaximum),
    Scatter(Op::kScatterMin, "scatter_min", Op::kMinimum),
    OpInfo{Op::kScatterAssign, "scatter_assign", 3, OpKind::kIndexing, kAny, kAxisOnly},
    Internal({Op::kPlace, "place", 3, OpKind::kIndexing, kAny}),
    OpInfo{Op::kContract, "contract", 2, OpKind::kContraction, kNumber, kDTypeOnly},
    OpInfo{Op::kBarrier, "barrier", 1, OpKind::kBarrier, kAny},
    Internal({Op::kEmpty, "empty", 0, OpKind::kSource, kAny}),
    Internal(Elementwise(Op::kFma, "fma", 3, kFloat)),
    Internal({Op::kFetch, "fetch", 3, OpKind::kIndexing, kAny, kShapeOnly}),
    Internal(Elementwise(Op::kCheckIndex, "check_index", 2, kAny)),
};

constexpr bool RowsFollowTheEnum() {
  for (size_t i = 0; i < kOps.size(); ++i) {
    if (static_cast<size_t>(kOps[i].op) != i) return false;
  }
  return true;
}
static_assert(RowsFollowTheEnum());

}  // namespace

bool Contains(DTypeClass dtypes, DType dtype) {
  switch (dtypes) {
    case kAny:
      return true;
    case kNumber:
      return dtype != DType::kBool;
    case kFloat:
      return IsFloat(dtype);
    case kBool:
      return dtype == DType::kBool;
    case kInteger:
      return IsInteger(dtype);
    case kU64:
      return dtype == DType::kU64;
  }
  return false;
}

bool OpInfo::Takes(Attribute attribute) const {
  return std::ranges::find(attributes, attribute) != attributes.end();
}

bool IsControlOperand(Op op, size_t position) {
  if (op == Op::kSelect) return position == 0;
  if (op == Op::kGather || IsScatter(op)) return position == 1;
  return (op == Op::kFetch || op == Op::kCheckIndex) && position > 0;
}

const OpInfo& InfoOf(Op op) { return kOps.at(static_cast<size_t>(op)); }

std::span<const OpInfo> AllOps() { return kOps; }

std::string_view AttributeName(Attribute attribute) {
  constexpr std::array kNames = {"axes", "axes",  "keep_dims", "dtype", "shape",
                                 "axis", "start", "step",      "length"};
  return kNames.at(static_cast<size_t>(attribute));
}

std::string_view DTypeClassName(DTypeClass dtypes) {
  constexpr std::array kNames = {"any dtype", "integers or floats", "floats",
                                 "bool",      "integers",           "u64"};
  return kNames.at(static_cast<size_t>(dtypes));
}

}  // namespace opkiln
