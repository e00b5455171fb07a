#include "compiler/scalar/lower_op.h"

#include <cmath>

#include "absl/log/log.h"
#include "compiler/scalar/elementary.h"
#include "compiler/scalar/float_math.h"
#include "compiler/scalar/integer_math.h"

namespace opkiln {
namespace {

Term Constant(ExprPool& pool, DType dtype, uint64_t bits) {
  return {pool, pool.Add({.kind = Expr::Kind::kConstant, .dtype = dtype, .bits = bits})};
}

Term LowerConstant(ExprPool& pool, DType dtype, const Scalar& value) {
  if (!IsFloat(dtype)) return Constant(pool, dtype, IntegerBits(dtype, std::get<int64_t>(value)));
  const DType exact = IsHalf(dtype) ? DType::kF32 : dtype;
  return Convert(Constant(pool, exact, FloatBits(exact, std::get<double>(value))), dtype);
}

// Narrows f64 to f32, choosing the odd neighbour when inexact. Rounding that again, to a half type,
// gives what one rounding would.
Term RoundToOdd(Term x) {
  const Term nearest = Convert(x, DType::kF32);
  const Term back = Convert(nearest, DType::kF64);
  const Term bits = Bitcast(nearest, DType::kU32);
  const Term truncated = bits - Convert(Less(Abs(x), Abs(back)), DType::kU32);
  return Bitcast(truncated | Convert(NotEqual(back, x), DType::kU32), DType::kF32);
}

// The same for an integer, on its way to bf16. Its low bits shrink to one, which leaves 10 to 24.
Term IntegerRoundedToOdd(Term x) {
  const Term size = Abs(Convert(x, DType::kF32));
  Term shortened = x;
  for (int dropped = 14; dropped + 10 < 8 * ByteWidth(x.dtype()); dropped += 14) {
    const Term low = x & x.Bits((uint64_t{1} << dropped) - 1);
    const Term odd = Select(Equal(low, x.Number(0)), x, (x - low) | x.Bits(uint64_t{1} << dropped));
    shortened = Select(Less(size, size.Number(std::ldexp(1, dropped + 10))), shortened, odd);
  }
  return Convert(shortened, DType::kF32);
}

Term SaturateToInteger(Term x, DType to) {
  const int value_bits = 8 * ByteWidth(to) - (IsSigned(to) ? 1 : 0);
  const double limit = std::ldexp(1, value_bits);
  const Term converted = Convert(x, to);
  const Term lowest = converted.Bits(IdentityBits(Combiner::kMax, to));
  const Term highest = converted.Bits(IdentityBits(Combiner::kMin, to));
  const Term capped = Select(Less(x, x.Number(limit)), converted, highest);
  const Term floored = Select(Less(x.Number(IsSigned(to) ? -limit : 0), x), capped, lowest);
  return IsSigned(to) ? Select(IsNan(x), converted.Number(0), floored) : floored;
}

Term LowerUnary(const Node& node, Term x) {
  const bool is_float = IsFloat(x.dtype());
  const bool is_native = x.pool().features().has_exp_and_log;
  switch (node.op) {
    case Op::kNeg:
      return -x;
    case Op::kAbs:
      return IsUnsigned(x.dtype()) ? x : Abs(x);
    case Op::kExp:
      return is_native ? Apply(ScalarOp::kExp, x) : Exp(x);
    case Op::kLog:
      return is_native ? Apply(ScalarOp::kLog, x) : Log(x);
    case Op::kTanh:
      return Tanh(x);
    case Op::kAcos:
      return Acos(x);
    case Op::kSin:
      return Sin(x);
    case Op::kCos:
      return Cos(x);
    case Op::kTan:
      return Tan(x);
    case Op::kErf:
      return Erf(x);
    case Op::kExp2:
      return Exp2(x);
    case Op::kExpm1:
      return Expm1(x);
    case Op::kLog1p:
      return Log1p(x);
    case Op::kSqrt:
      return Apply(ScalarOp::kSqrt, x);
    case Op::kFloor:
      return Apply(ScalarOp::kFloor, x);
    case Op::kCeil:
      return Apply(ScalarOp::kCeil, x);
    case Op::kTrunc:
      return Apply(ScalarOp::kTrunc, x);
    case Op::kRoundEven:
      return Apply(ScalarOp::kRoundEven, x);
    case Op::kSignBit:
      return SignBit(x);
    case Op::kIsNan:
      return IsNan(x);
    case Op::kIsInf:
      return is_float ? Equal(Abs(x), x.Number(kInfinity)) : Constant(x.pool(), DType::kBool, 0);
    case Op::kLogicalNot:
      return Not(Cast(x, DType::kBool));
    case Op::kCast:
      return Cast(x, node.type.dtype);
    default:
      LOG(FATAL) << "not a unary primitive: " << node.name;
  }
}

Term LowerBinary(const Node& node, Term a, Term b) {
  switch (node.op) {
    case Op::kAdd:
      return a + b;
    case Op::kSub:
      return a - b;
    case Op::kMul:
      return a * b;
    case Op::kDiv:
      return IsFloat(a.dtype()) ? a / b : Quotient(a, b);
    case Op::kRem:
      return Remainder(a, b);
    case Op::kBitAnd:
      return a & b;
    case Op::kBitOr:
      return a | b;
    case Op::kBitXor:
      return a ^ b;
    case Op::kShiftLeft:
      return ShiftLeft(a, b);
    case Op::kShiftRight:
      return ShiftRight(a, b);
    case Op::kPhilox:
      return Philox(a, b);
    case Op::kPow:
      return Pow(a, b);
    case Op::kMaximum:
      return Apply(ScalarOp::kMax, a, b);
    case Op::kMinimum:
      return Apply(ScalarOp::kMin, a, b);
    case Op::kEqual:
      return Equal(a, b);
    case Op::kNotEqual:
      return NotEqual(a, b);
    case Op::kLess:
      return Less(a, b);
    case Op::kLessEqual:
      return LessEqual(a, b);
    case Op::kGreater:
      return Less(b, a);
    case Op::kGreaterEqual:
      return LessEqual(b, a);
    case Op::kLogicalAnd:
      return Cast(a, DType::kBool) & Cast(b, DType::kBool);
    case Op::kLogicalOr:
      return Cast(a, DType::kBool) | Cast(b, DType::kBool);
    default:
      LOG(FATAL) << "not a binary primitive: " << node.name;
  }
}

}  // namespace

Term Cast(Term x, DType to) {
  const DType from = x.dtype();
  if (from == to) return x;
  if (IsHalf(from)) return Cast(Convert(x, DType::kF32), to);
  if (to == DType::kBool) return NotEqual(x, x.Number(0));
  if (IsHalf(to)) {
    if (from == DType::kF64) return Convert(RoundToOdd(x), to);
    // An integer that f32 would round is past the range of f16.
    const bool rounds_twice = to == DType::kBF16 && IsInteger(from) && ByteWidth(from) >= 4;
    return Convert(rounds_twice ? IntegerRoundedToOdd(x) : Cast(x, DType::kF32), to);
  }
  if (from == DType::kBool && IsFloat(to)) {
    const Term one = Constant(x.pool(), to, FloatBits(to, 1));
    return Select(x, one, one.Number(0));
  }
  return IsFloat(from) && IsInteger(to) ? SaturateToInteger(x, to) : Convert(x, to);
}

Term LowerElementwise(ExprPool& pool, const Node& node, std::span<const Term> operands) {
  switch (operands.size()) {
    case 0:
      return LowerConstant(pool, node.type.dtype, node.attributes.value);
    case 1:
      return LowerUnary(node, operands[0]);
    case 2:
      return LowerBinary(node, operands[0], operands[1]);
    default:
      return Select(operands[0], operands[1], operands[2]);
  }
}

std::optional<Combiner> ReductionCombiner(Op op) {
  switch (op) {
    case Op::kReduceSum:
      return Combiner::kSum;
    case Op::kReduceProd:
      return Combiner::kProduct;
    case Op::kReduceMax:
      return Combiner::kMax;
    case Op::kReduceMin:
      return Combiner::kMin;
    default:
      return std::nullopt;
  }
}

}  // namespace opkiln
