// The trigonometric functions.

#include <cmath>
#include <numbers>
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

// Terms of falling size whose sum is x 2/pi, less whole turns, within 2^-150. An f64 can be within
// 2^-62 of a whole number of quadrants.
std::vector<Term> QuadrantTerms(Term x) {
  constexpr int kDigitBits = coefficients::kTwoOverPiDigitBits;
  constexpr size_t kDigitsUsed = 5;
  std::vector<Term> digits;
  for (const double digit : coefficients::kTwoOverPiDigits) digits.push_back(x.Number(digit));
  // A binary search drops the digits that give whole turns: from 2^54 on, an f64 is a multiple
  // of 4.
  for (int count = 16; count > 0; count /= 2) {
    const Term drops = LessEqual(x.Number(std::ldexp(1, 54 + count * kDigitBits)), x);
    x = Select(drops, x * x.Number(std::ldexp(1, -count * kDigitBits)), x);
    for (size_t i = 0; i < kDigitsUsed + count - 1 && i + count < digits.size(); ++i) {
      digits[i] = Select(drops, digits[i + count], digits[i]);
    }
  }
  std::vector<Term> terms;
  for (size_t i = 0; i < kDigitsUsed; ++i) {
    if (i > 0) x = x * x.Number(std::ldexp(1, -kDigitBits));
    terms.push_back(x * digits[i]);
    if (i + 1 < kDigitsUsed) terms.push_back(Fma(x, digits[i], -terms.back()));
  }
  // Only the first three can reach a turn.
  for (Term& term : std::span(terms).first(3)) {
    term = Fma(Apply(ScalarOp::kRoundEven, term * x.Number(0.25)), x.Number(-4), term);
  }
  return terms;
}

Angle ReduceF64(Term x) {
  const std::vector<Term> terms = QuadrantTerms(x);
  const Term shifter = RoundingShifter(x, 0);
  const Term shifted = terms[0] + terms[1] + terms[2] + terms[3] + terms[4] + shifter;
  // With n taken off first, a partial sum is either exact or about as small as the final one.
  Pair fraction = {shifter - shifted, x.Number(0)};
  for (const Term term : terms) {
    const Pair sum = OrderedSum(fraction.high, term);
    fraction = {sum.high, fraction.low + sum.low};
  }
  const Pair product = Product(fraction, x.Number(std::numbers::pi / 2));
  const Pair radians =
      OrderedSum(product.high, Fma(fraction.high, x.Number(coefficients::kHalfPiLow), product.low));
  // The products of a tiny x underflow, and it needs no reduction.
  const Term is_small = Less(x, x.Number(0.5));
  return {{Select(is_small, x, radians.high), Select(is_small, x.Number(0), radians.low)},
          Bitcast(shifted, DType::kU64)};
}

Angle Reduce(Term x) { return x.dtype() == DType::kF64 ? ReduceF64(Abs(x)) : ReduceF32(Abs(x)); }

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
