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
  if (operands.empty()) return LowerConstant(pool, node.type.dtype, node.attributes.value);
  const Term a = operands.front();
  const Term b = operands.back();
  const bool is_native = pool.features().has_exp_and_log;
  // clang-format off
  switch (node.op) {
    case Op::kNeg: return -a;
    case Op::kAbs: return IsUnsigned(a.dtype()) ? a : Abs(a);
    case Op::kExp: return is_native ? Apply(ScalarOp::kExp, a) : Exp(a);
    case Op::kLog: return is_native ? Apply(ScalarOp::kLog, a) : Log(a);
    case Op::kTanh: return Tanh(a);
    case Op::kAcos: return Acos(a);
    case Op::kSin: return Sin(a);
    case Op::kCos: return Cos(a);
    case Op::kTan: return Tan(a);
    case Op::kErf: return Erf(a);
    case Op::kExp2: return Exp2(a);
    case Op::kExpm1: return Expm1(a);
    case Op::kLog1p: return Log1p(a);
    case Op::kSqrt: return Apply(ScalarOp::kSqrt, a);
    case Op::kFloor: return Apply(ScalarOp::kFloor, a);
    case Op::kCeil: return Apply(ScalarOp::kCeil, a);
    case Op::kTrunc: return Apply(ScalarOp::kTrunc, a);
    case Op::kRoundEven: return Apply(ScalarOp::kRoundEven, a);
    case Op::kSignBit: return SignBit(a);
    case Op::kIsNan: return IsNan(a);
    case Op::kIsInf: return Equal(Abs(a), a.Number(kInfinity));
    case Op::kLogicalNot: return Not(Cast(a, DType::kBool));
    case Op::kCast: return Cast(a, node.type.dtype);
    case Op::kAdd: return a + b;
    case Op::kSub: return a - b;
    case Op::kMul: return a * b;
    case Op::kDiv: return IsFloat(a.dtype()) ? a / b : Quotient(a, b);
    case Op::kRem: return Remainder(a, b);
    case Op::kBitAnd: return a & b;
    case Op::kBitOr: return a | b;
    case Op::kBitXor: return a ^ b;
    case Op::kShiftLeft: return ShiftLeft(a, b);
    case Op::kShiftRight: return ShiftRight(a, b);
    case Op::kPhilox: return Philox(a, b);
    case Op::kPow: return Pow(a, b);
    case Op::kMaximum: return Apply(ScalarOp::kMax, a, b);
    case Op::kMinimum: return Apply(ScalarOp::kMin, a, b);
    case Op::kEqual: return Equal(a, b);
    case Op::kNotEqual: return NotEqual(a, b);
    case Op::kLess: return Less(a, b);
    case Op::kLessEqual: return LessEqual(a, b);
    case Op::kGreater: return Less(b, a);
    case Op::kGreaterEqual: return LessEqual(b, a);
    case Op::kLogicalAnd: return Cast(a, DType::kBool) & Cast(b, DType::kBool);
    case Op::kLogicalOr: return Cast(a, DType::kBool) | Cast(b, DType::kBool);
    case Op::kSelect: return Select(a, operands[1], b);
    case Op::kFma: return Fma(a, operands[1], b);
    // These need the kernel around them.
    case Op::kInput: case Op::kTable: case Op::kIota: case Op::kSize: case Op::kBroadcast:
    case Op::kReshape: case Op::kTranspose: case Op::kReduceSum: case Op::kReduceProd:
    case Op::kReduceMax: case Op::kReduceMin: case Op::kCumSum: case Op::kCumProd: case Op::kWindow:
    case Op::kUnfold: case Op::kConcat: case Op::kScatterAssign: case Op::kPlace: case Op::kEmpty:
    case Op::kGather: case Op::kScatterSum: case Op::kScatterProd: case Op::kScatterMax:
    case Op::kScatterMin: case Op::kContract: case Op::kBarrier: case Op::kFetch:
    case Op::kConstant: case Op::kCheckIndex: break;
  }
  // clang-format on
  LOG(FATAL) << "not an elementwise primitive: " << node.name;
}

}  // namespace opkiln
