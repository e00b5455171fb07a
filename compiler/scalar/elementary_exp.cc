// The exponentials, and the functions that are made of one.

#include <numbers>
#include <optional>

#include "compiler/scalar/coefficients.h"
#include "compiler/scalar/elementary.h"
#include "compiler/scalar/float_math.h"

namespace opkiln {
namespace {

// exp(x) = 2^n exp(remainder), or 2^x = 2^n 2^remainder, for the nearest integer n.
struct Reduced {
  Term remainder;
  Term n;
  Term exponent;  // An integer whose low bits are n + offset.
};

Reduced ReduceByLn2(Term x, int offset) {
  const FloatFormat& format = FormatOf(x);
  const Term shifter = RoundingShifter(x, offset);
  const Term shifted = Fma(x, x.Number(std::numbers::log2e), shifter);
  const Term n = shifted - shifter;
  const Term rough = Fma(n, x.Number(-format.ln2_high), x);
  return {Fma(n, x.Number(-format.ln2_low), rough), n, Bitcast(shifted, format.unsigned_bits)};
}

Reduced ReduceByOne(Term x, int offset) {
  const Term shifter = RoundingShifter(x, offset);
  const Term shifted = x + shifter;
  const Term n = shifted - shifter;
  return {x - n, n, Bitcast(shifted, FormatOf(x).unsigned_bits)};
}

Term PowerOfTwo(Term biased_exponent, Term like) {
  return Bitcast(biased_exponent << FormatOf(like).fraction_bits, like.dtype());
}

// `reduced` has an offset of twice the bias, for two factors: 2^n alone is out of range near
// overflow and for subnormal results.
Term TimesPowerOfTwo(Term x, const Reduced& reduced) {
  if (x.pool().features().has_scale) return Apply(ScalarOp::kScale, x, reduced.n);
  const Term half = reduced.exponent >> 1;
  return x * PowerOfTwo(half, x) * PowerOfTwo(reduced.exponent - half, x);
}

Term Exp2OfRemainder(Term r) {
  return Fma(Polynomial(r, coefficients::kExp2F32, coefficients::kExp2F64), r, r.Number(1));
}

Term Expm1OfRemainder(Term r) {
  return Fma(r * r, Polynomial(r, coefficients::kExpm1F32, coefficients::kExpm1F64), r);
}

}  // namespace

Term Exp(Term x, std::optional<Term> correction) {
  const FloatFormat& format = FormatOf(x);
  const Term clamped = AtMost(AtLeast(x, format.exp_is_zero_below), format.exp_is_infinite_above);
  const Reduced reduced = ReduceByLn2(clamped, 2 * format.bias);
  const Term r = correction ? reduced.remainder + *correction : reduced.remainder;
  const Term fraction =
      Fma(Polynomial(r, coefficients::kExpF32, coefficients::kExpF64), r, x.Number(1));
  return TimesPowerOfTwo(fraction, reduced);
}

Term Exp2(Term x) {
  const FloatFormat& format = FormatOf(x);
  const Term clamped = AtMost(AtLeast(x, -format.bias - format.fraction_bits - 2), format.bias + 1);
  const Reduced reduced = ReduceByOne(clamped, 2 * format.bias);
  return TimesPowerOfTwo(Exp2OfRemainder(reduced.remainder), reduced);
}

Term Expm1(Term x) {
  const FloatFormat& format = FormatOf(x);
  const double is_minus_one_below = -2 * format.tanh_is_one_above;
  const Term clamped = AtMost(AtLeast(x, is_minus_one_below), format.exp_is_infinite_above);
  // Half of the result comes first, since 2^n overflows before the result does.
  const auto [r, n, exponent] = ReduceByLn2(clamped, format.bias - 1);
  const Term scale = PowerOfTwo(exponent, x);
  const Term half = Fma(Expm1OfRemainder(r), scale, scale - x.Number(0.5));
  // Halving would lose the last bit of a subnormal, and the sums the sign of a zero.
  return Select(Less(Abs(x), x.Number(0x1p-60)), x, half + half);
}

// tanh a = e / (e + 2) with e = expm1(2a), which does not cancel near zero.
Term Tanh(Term x) {
  const FloatFormat& format = FormatOf(x);
  const Term a = AtMost(Abs(x), format.tanh_is_one_above);
  const auto [r, n, exponent] = ReduceByLn2(a + a, format.bias);
  const Term scale = PowerOfTwo(exponent, x);
  const Term e = Fma(Expm1OfRemainder(r), scale, scale - x.Number(1));
  return TimesSignOf(x, Apply(ScalarOp::kDivBounded, e, e + x.Number(2)));
}

// From 1 on, erf a = 1 - 2^q, where q = log2 erfc a is nearly a parabola.
Term Erf(Term x) {
  const FloatFormat& format = FormatOf(x);
  const Term one = x.Number(1);
  const Term central = Fma(x, Polynomial(x * x, coefficients::kErfF32, coefficients::kErfF64), x);
  const Term a = AtMost(Abs(x), format.erf_is_one_above);
  const Term q = Polynomial(a - one, coefficients::kErfcF32, coefficients::kErfcF64);
  const auto [r, n, exponent] = ReduceByOne(q, format.bias);
  const Term outer = Fma(-Exp2OfRemainder(r), PowerOfTwo(exponent, x), one);
  return Select(LessEqual(one, a), TimesSignOf(x, outer), central);
}

}  // namespace opkiln
