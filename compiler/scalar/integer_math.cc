#include "compiler/scalar/integer_math.h"

#include <array>
#include <cstdint>

namespace opkiln {
namespace {

// `op` is kDiv or kRem. The divisors that could trap, 0 and -1, are replaced by 1.
Term DivideWithoutTrap(ScalarOp op, Term a, Term b) {
  const Expr& divisor = a.pool()[b.id()];
  if (divisor.kind == Expr::Kind::kConstant && divisor.bits != 0 &&
      divisor.bits != IntegerBits(b.dtype(), -1))
    return Apply(op, a, b);
  const Term is_zero = Equal(b, b.Number(0));
  const Term checked(a.pool(), a.pool().Add({.kind = Expr::Kind::kCheckDivisor,
                                             .dtype = a.dtype(),
                                             .operands = {a.id(), is_zero.id()}}));
  const Term may_trap = IsSigned(a.dtype()) ? is_zero | Equal(b, b.Number(-1)) : is_zero;
  return Apply(op, checked, Select(may_trap, b.Number(1), b));
}

Term LargestShift(Term like) { return like.Number(8 * ByteWidth(like.dtype()) - 1); }

// Widths are powers of two, so one mask rules out both negative and large amounts.
Term IsWithinWidth(Term amount) { return Equal(amount & LargestShift(amount), amount); }

Term ShiftInZeros(ScalarOp op, Term x, Term amount) {
  return Select(IsWithinWidth(amount), Apply(op, x, amount & LargestShift(x)), x.Number(0));
}

}  // namespace

Term Quotient(Term a, Term b) {
  const Term quotient = DivideWithoutTrap(ScalarOp::kDiv, a, b);
  return IsSigned(a.dtype()) ? Select(Equal(b, b.Number(-1)), -a, quotient) : quotient;
}

Term Remainder(Term a, Term b) { return DivideWithoutTrap(ScalarOp::kRem, a, b); }

Term ShiftLeft(Term x, Term amount) { return ShiftInZeros(ScalarOp::kShiftLeft, x, amount); }

Term ShiftRight(Term x, Term amount) {
  if (!IsSigned(x.dtype())) return ShiftInZeros(ScalarOp::kShiftRight, x, amount);
  return Apply(ScalarOp::kShiftRight, x, Select(IsWithinWidth(amount), amount, LargestShift(x)));
}

// Each 32-bit word is the low half of a u64. High halves hold leftovers until a product needs them
// clear, so no lane ever changes its width.
Term Philox(Term key, Term counter) {
  constexpr uint64_t kRounds = 10;
  constexpr std::array<uint64_t, 2> kMultipliers = {0xd2511f53, 0xcd9e8d57};
  constexpr std::array<uint64_t, 2> kKeySteps = {0x9e3779b9, 0xbb67ae85};
  const Term low_half = key.Bits(0xffffffff);
  std::array words = {counter, counter >> 32, key.Bits(0), key.Bits(0)};
  for (uint64_t round = 0; round < kRounds; ++round) {
    const Term first = (words[0] & low_half) * key.Bits(kMultipliers[0]);
    const Term second = (words[2] & low_half) * key.Bits(kMultipliers[1]);
    const Term first_key = key + key.Bits(round * kKeySteps[0]);
    const Term second_key = (key >> 32) + key.Bits(round * kKeySteps[1]);
    words = {(second >> 32) ^ words[1] ^ first_key, second, (first >> 32) ^ words[3] ^ second_key,
             first};
  }
  return (words[0] & low_half) | (words[1] << 32);
}

}  // namespace opkiln
