// The logarithms, and the power function.

#include <cmath>
#include <limits>
#include <numbers>
#include <optional>

#include "compiler/scalar/coefficients.h"
#include "compiler/scalar/elementary.h"
#include "compiler/scalar/float_math.h"

namespace opkiln {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// For positive finite x: log x = exponent ln 2 + log(1 + f), and log(1 + f) = 2 atanh s.
struct LogParts {
  Term exponent;
  Term f;
  Term s;
};

LogParts SplitLog(Term x) {
  const FloatFormat& format = FormatOf(x);
  const int width = format.fraction_bits;
  const Term is_subnormal = Less(x, x.Number(std::ldexp(1, 1 - format.bias)));
  const Term normal = x * Select(is_subnormal, x.Number(std::ldexp(1, width)), x.Number(1));
  const Term bits = Bitcast(normal, format.signed_bits);
  // Measuring from sqrt(1/2) puts 1 + f in [sqrt(1/2), sqrt(2)).
  const Term origin = bits.Bits(FloatBits(x.dtype(), std::numbers::sqrt2 / 2));
  const Term power = (bits - origin) >> width;
  const Term f = Bitcast(bits - (power << width), x.dtype()) - x.Number(1);
  const Term exponent = Convert(Convert(power, DType::kI32), x.dtype()) -
                        Select(is_subnormal, x.Number(width), x.Number(0));
  return {exponent, f, Apply(ScalarOp::kDivBounded, f, f + x.Number(2))};
}

Term WithLogSpecialCases(Term x, Term ordinary) {
  const Term zero = x.Number(0);
  const Term not_positive = Select(Equal(x, zero), x.Number(-kInfinity), x.Number(kNan));
  return Select(Less(zero, x), Select(Less(x, x.Number(kInfinity)), ordinary, x), not_positive);
}

// log x + correction, for a correction far smaller than 1.
Term LogPlus(Term x, std::optional<Term> correction) {
  const FloatFormat& format = FormatOf(x);
  const auto [exponent, f, s] = SplitLog(x);
  const Term tail = s * s * Polynomial(s * s, coefficients::kLogF32, coefficients::kLogF64);
  const Term ln2_low = x.Number(format.ln2_low);
  const Term least = correction ? Fma(exponent, ln2_low, *correction) : exponent * ln2_low;
  // 2s = f - s f, which leaves the rounding of s in a term that is small beside f.
  const Term small = Fma(s, tail - f, least);
  return WithLogSpecialCases(x, Fma(exponent, x.Number(format.ln2_high), f + small));
}

// The exponential multiplies the error of y log x by up to 700, so the logarithm is a Pair.
Term PowOfMagnitude(Term x, Term y) {
  const FloatFormat& format = FormatOf(x);
  const auto [exponent, f, s] = SplitLog(x);
  const Term two = x.Number(2);
  const Pair divisor = OrderedSum(two, f);
  const Term s_error = Fma(-s, divisor.low, Residual(-s, divisor.high, f)) / divisor.high;
  const Pair two_thirds = {
      x.Number(2.0 / 3),
      x.Number(x.dtype() == DType::kF64 ? 0x1.5555555555555p-55 : 2.0 / 3 - 2.0F / 3)};
  const Pair square = Product({s, x.Number(0)}, s);
  const Pair cube = Product(square, s);
  const Pair cubic = Product(two_thirds, cube.high);
  const Pair linear = OrderedSum(exponent * x.Number(format.ln2_high), s + s);
  const Pair leading = OrderedSum(linear.high, cubic.high);

  Term rest = cube.high * square.high * Polynomial(square.high, coefficients::kPowF64);
  rest = Fma(cube.low, two_thirds.high, rest + cubic.low);
  rest = Fma(s_error, Fma(two, square.high, two), rest);
  rest = Fma(exponent, x.Number(format.ln2_low), rest + linear.low + leading.low);
  const Pair log = OrderedSum(leading.high, rest);

  const Term product = y * WithLogSpecialCases(x, log.high);
  const Term error = Fma(y, log.low, Residual(y, log.high, -product));
  const Term in_range = Less(Abs(product), x.Number(-format.exp_is_zero_below));
  return Exp(product, Select(in_range, error, x.Number(0)));
}

Term IsWhole(Term x) { return Equal(Apply(ScalarOp::kRoundEven, x), x); }

}  // namespace

Term Log(Term x) { return LogPlus(x, std::nullopt); }

// What rounding took from u = 1 + x comes back through the derivative, 1 / u.
Term Log1p(Term x) {
  const Term u = x + x.Number(1);
  const Term lost = x - (u - x.Number(1));
  return Select(Equal(x, x.Number(0)), x, LogPlus(u, lost / u));
}

Term Pow(Term x, Term y) {
  const DType wide = x.pool().features().has_f64 ? DType::kF64 : x.dtype();
  const Term wide_x = Convert(Abs(x), wide);
  const Term wide_y = Convert(y, wide);
  const Term magnitude =
      x.dtype() == wide ? PowOfMagnitude(wide_x, wide_y) : Exp(wide_y * Log(wide_x));
  const Term one = x.Number(1);
  const Term zero = x.Number(0);
  const Term infinity = x.Number(kInfinity);
  const Term is_one =
      Equal(y, zero) | Equal(x, one) | (Equal(Abs(x), one) & Equal(Abs(y), infinity));
  const Term is_complex = Less(x, zero) & Less(Abs(x), infinity) & Not(IsWhole(y));
  const Term is_odd = IsWhole(y) & Not(IsWhole(y * x.Number(0.5)));
  const Term real = TimesSignOf(Select(is_odd, x, one), Convert(magnitude, x.dtype()));
  return Select(is_one, one, Select(is_complex, x.Number(kNan), real));
}

}  // namespace opkiln
