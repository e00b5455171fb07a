#include "compiler/scalar/float_math.h"

#include <cmath>
#include <ranges>

namespace opkiln {

const FloatFormat& FormatOf(Term x) {
  static constexpr FloatFormat kF32 = {.unsigned_bits = DType::kU32,
                                       .signed_bits = DType::kI32,
                                       .fraction_bits = 23,
                                       .bias = 127,
                                       .ln2_high = 0x1.62e4p-1,
                                       .ln2_low = 0x1.7f7d1cp-20,
                                       .exp_is_zero_below = -105,
                                       .exp_is_infinite_above = 89,
                                       .tanh_is_one_above = 10,
                                       .erf_is_one_above = 4};
  static constexpr FloatFormat kF64 = {.unsigned_bits = DType::kU64,
                                       .signed_bits = DType::kI64,
                                       .fraction_bits = 52,
                                       .bias = 1023,
                                       .ln2_high = 0x1.62e42feep-1,
                                       .ln2_low = 0x1.a39ef35793c76p-33,
                                       .exp_is_zero_below = -746,
                                       .exp_is_infinite_above = 710,
                                       .tanh_is_one_above = 20,
                                       .erf_is_one_above = 6};
  return x.dtype() == DType::kF64 ? kF64 : kF32;
}

Term Polynomial(Term x, std::span<const double> coefficients) {
  Term sum = x.Number(coefficients.back());
  for (const double c : coefficients | std::views::reverse | std::views::drop(1)) {
    sum = Fma(sum, x, x.Number(c));
  }
  return sum;
}

Term Polynomial(Term x, std::span<const double> for_f32, std::span<const double> for_f64) {
  return Polynomial(x, x.dtype() == DType::kF64 ? for_f64 : for_f32);
}

Term SignBit(Term x) {
  const Term bits = Bitcast(x, FormatOf(x).signed_bits);
  return Less(bits, bits.Number(0));
}

Term TimesSignOf(Term source, Term x) {
  const DType bits = FormatOf(source).unsigned_bits;
  const Term sign = Bitcast(source, bits) & Bitcast(source.Number(-0.0), bits);
  return Bitcast(Bitcast(x, bits) ^ sign, source.dtype());
}

Term RoundingShifter(Term like, int offset) {
  return like.Number(std::ldexp(1.5, FormatOf(like).fraction_bits) + offset);
}

Pair OrderedSum(Term a, Term b) { return {a + b, (a - (a + b)) + b}; }

Pair Sum(Term a, Term b) {
  const Term b_share = (a + b) - a;
  return {a + b, (a - ((a + b) - b_share)) + (b - b_share)};
}

Pair Product(Pair a, Term b) {
  return {a.high * b, Fma(a.low, b, Residual(a.high, b, -(a.high * b)))};
}

Pair Halves(Term x) {
  const Term bits = Bitcast(x, DType::kU32);
  const Term high = Bitcast(bits & bits.Bits(0xfffff000), DType::kF32);
  return {high, x - high};
}

Term Residual(Term a, Term b, Term c) {
  if (a.pool().features().has_fma) return Fma(a, b, c);
  const Pair x = Halves(a);
  const Pair y = Halves(b);
  const Term lost = x.high * y.high - a * b + x.high * y.low + x.low * y.high + x.low * y.low;
  return a * b + c + lost;
}

}  // namespace opkiln
