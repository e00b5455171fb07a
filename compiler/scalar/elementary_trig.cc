// The trigonometric functions.

#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>
#include <vector>

#include "compiler/scalar/coefficients.h"
#include "compiler/scalar/elementary.h"
#include "compiler/scalar/float_math.h"

namespace opkiln {
namespace {

// |x| = n pi/2 + radians, with the radians within about pi/4.
struct Angle {
  Pair radians;
  Term quadrant;  // An unsigned integer of x's width, whose two low bits are those of n.
};

// An f32 can be within 2^-30 of a whole number of quadrants, so this works in f64, with 2/pi in two
// parts. A large x skips the leading bits of 2/pi, whose product with it is whole turns.
Angle ReduceF32(Term magnitude) {
  const Term x = Convert(magnitude, DType::kF64);
  const auto& windows = coefficients::kTwoOverPiWindows;
  Pair factor = {x.Number(windows[0].high), x.Number(windows[0].low)};
  for (size_t i = 1; i < windows.size(); ++i) {
    const Term applies = LessEqual(x.Number(windows[i].from), x);
    factor = {Select(applies, x.Number(windows[i].high), factor.high),
              Select(applies, x.Number(windows[i].low), factor.low)};
  }
  const Term shifter = RoundingShifter(x, 0);
  const Term shifted = Fma(x, factor.high, shifter);
  const Term fraction = Fma(x, factor.low, Fma(x, factor.high, shifter - shifted));
  const Term radians = fraction * x.Number(std::numbers::pi / 2);
  const Term high = Convert(radians, DType::kF32);
  return {{high, Convert(radians - Convert(high, DType::kF64), DType::kF32)},
          Convert(Bitcast(shifted, DType::kU64), DType::kU32)};
}

// The digits of 2/pi that matter for some x: x 2/pi is the sum of x times digit i times
// 2^(-bits i), less whole turns. Scales x to match.
std::vector<Term> DigitsFor(Term& x, std::span<const double> all, int bits, size_t used) {
  std::vector<Term> digits;
  for (const double digit : all) digits.push_back(x.Number(digit));
  // A binary search drops the digits that give whole turns: from here on, x is a multiple of 4.
  const int is_whole_from = FormatOf(x).fraction_bits + 2;
  for (auto count = static_cast<int>(std::bit_floor(all.size() - used)); count > 0; count /= 2) {
    const Term drops = LessEqual(x.Number(std::ldexp(1, is_whole_from + count * bits)), x);
    x = Select(drops, x * x.Number(std::ldexp(1, -count * bits)), x);
    for (size_t i = 0; i < used + count - 1 && i + count < digits.size(); ++i) {
      digits[i] = Select(drops, digits[i + count], digits[i]);
    }
  }
  digits.erase(digits.begin() + used, digits.end());
  return digits;
}

void DropWholeTurns(std::span<Term> terms) {
  for (Term& term : terms)
    term = Fma(Apply(ScalarOp::kRoundEven, term * term.Number(0.25)), term.Number(-4), term);
}

// From x and its quadrants less n, which is in the low bits of `shifted`.
Angle AngleOf(Term x, Pair fraction, Term shifted) {
  constexpr double kHalfPi = std::numbers::pi / 2;
  const double half_pi_low =
      x.dtype() == DType::kF64 ? coefficients::kHalfPiLow : kHalfPi - static_cast<float>(kHalfPi);
  const Pair product = Product(fraction, x.Number(kHalfPi));
  const Pair radians =
      OrderedSum(product.high, Fma(fraction.high, x.Number(half_pi_low), product.low));
  // The products of a tiny x underflow, and it needs no reduction.
  const Term is_small = Less(x, x.Number(0.5));
  return {{Select(is_small, x, radians.high), Select(is_small, x.Number(0), radians.low)},
          Bitcast(shifted, FormatOf(x).unsigned_bits)};
}

// Sums terms of falling size to within 2^-150, since an f64 can be within 2^-62 of a whole number
// of quadrants.
Angle ReduceF64(Term magnitude) {
  constexpr int kBits = coefficients::kTwoOverPiDigitBits;
  Term x = magnitude;
  const std::vector<Term> digits = DigitsFor(x, coefficients::kTwoOverPiDigits, kBits, 5);
  std::vector<Term> terms;
  for (size_t i = 0; i < digits.size(); ++i) {
    if (i > 0) x = x * x.Number(std::ldexp(1, -kBits));
    terms.push_back(x * digits[i]);
    if (i + 1 < digits.size()) terms.push_back(Fma(x, digits[i], -terms.back()));
  }
  DropWholeTurns(std::span(terms).first(3));  // The others cannot reach one.
  const Term shifter = RoundingShifter(x, 0);
  const Term shifted = terms[0] + terms[1] + terms[2] + terms[3] + terms[4] + shifter;
  // With n taken off first, a partial sum is either exact or about as small as the final one.
  Pair fraction = {shifter - shifted, x.Number(0)};
  for (const Term term : terms) {
    const Pair sum = OrderedSum(fraction.high, term);
    fraction = {sum.high, fraction.low + sum.low};
  }
  return AngleOf(magnitude, fraction, shifted);
}

// Likewise to within 2^-59, from products of 12-bit numbers, which need no FMA to be exact.
Angle ReduceF32WithoutF64(Term magnitude) {
  constexpr int kBits = 12;
  constexpr std::array kTwoOverPi = {
      0x0.a2fp0, 0x0.983p0, 0x0.6e4p0, 0x0.e44p0, 0x0.152p0, 0x0.9fcp0, 0x0.275p0, 0x0.7d1p0,
      0x0.f53p0, 0x0.4ddp0, 0x0.c0dp0, 0x0.b62p0, 0x0.959p0, 0x0.93cp0, 0x0.439p0, 0x0.041p0};
  constexpr size_t kLargeTerms = 9;  // The others come to less than 2^-22.
  Term x = magnitude;
  std::vector<Term> terms;
  for (int position = 0; const Term digit : DigitsFor(x, kTwoOverPi, kBits, 8)) {
    const Term factor = digit * x.Number(std::ldexp(1, -kBits * position++));
    terms.insert(terms.end(), {Halves(x).high * factor, Halves(x).low * factor});
  }
  DropWholeTurns(std::span(terms).first(5));
  const Term shifter = RoundingShifter(x, 0);
  const Term shifted =
      std::accumulate(terms.begin() + 1, terms.begin() + kLargeTerms, terms[0]) + shifter;
  Pair fraction = {shifter - shifted, x.Number(0)};
  for (size_t i = 0; i < terms.size(); ++i) {
    const Pair sum = Sum(fraction.high, terms[i]);
    fraction = {sum.high, fraction.low + sum.low};
    // The large terms may have left two parts that cancel.
    if (i + 1 == kLargeTerms) fraction = Sum(fraction.high, fraction.low);
  }
  return AngleOf(magnitude, fraction, shifted);
}

Angle Reduce(Term x) {
  if (x.dtype() == DType::kF64) return ReduceF64(Abs(x));
  return x.pool().features().has_f64 ? ReduceF32(Abs(x)) : ReduceF32WithoutF64(Abs(x));
}

Term SinNearZero(Pair radians) {
  const auto [r, low] = radians;
  return r + Fma(r * r * r, Polynomial(r * r, coefficients::kSinF32, coefficients::kSinF64), low);
}

Term CosNearZero(Pair radians) {
  const auto [r, low] = radians;
  const Term z = r * r;
  const Term tail =
      Fma(z * z, Polynomial(z, coefficients::kCosF32, coefficients::kCosF64), -(r * low));
  return r.Number(1) + Fma(r * r.Number(-0.5), r, tail);
}

Term IsEven(Term n) { return Equal(n & n.Number(1), n.Number(0)); }

Term SinOf(Angle angle) {
  const auto [radians, quadrant] = angle;
  const Term value = Select(IsEven(quadrant), SinNearZero(radians), CosNearZero(radians));
  const Term half_turns_as_sign = quadrant << (8 * ByteWidth(quadrant.dtype()) - 2);
  return TimesSignOf(Bitcast(half_turns_as_sign, value.dtype()), value);
}

}  // namespace

Term Sin(Term x) { return TimesSignOf(x, SinOf(Reduce(x))); }

Term Cos(Term x) {
  const auto [radians, quadrant] = Reduce(x);
  return SinOf({radians, quadrant + quadrant.Number(1)});
}

Term Tan(Term x) {
  const auto [radians, quadrant] = Reduce(x);
  const Term sin = SinNearZero(radians);
  const Term cos = CosNearZero(radians);
  const Term is_even = IsEven(quadrant);
  return TimesSignOf(x, Select(is_even, sin, -cos) / Select(is_even, cos, sin));
}

// Near zero, acos x = pi/2 - asin x. Elsewhere, acos |x| = 2 asin sqrt((1 - |x|) / 2).
Term Acos(Term x) {
  const Term half = x.Number(0.5);
  const Term is_central = LessEqual(Abs(x), half);
  const Term z = Select(is_central, x * x, Fma(Abs(x), x.Number(-0.5), half));
  const Term s = Select(is_central, x, Apply(ScalarOp::kSqrt, z));
  const Term asin = Fma(s * z, Polynomial(z, coefficients::kAsinF32, coefficients::kAsinF64), s);
  const Term twice = asin + asin;
  const Term outer = Select(Less(x, x.Number(0)), x.Number(std::numbers::pi) - twice, twice);
  return Select(is_central, x.Number(std::numbers::pi / 2) - asin, outer);
}

}  // namespace opkiln
