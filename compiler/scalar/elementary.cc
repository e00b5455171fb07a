#include "compiler/scalar/elementary.h"

#include <cmath>
#include <limits>
#include <numbers>
#include <optional>
#include <ranges>
#include <span>

#include "compiler/scalar/coefficients.h"

namespace opkiln {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// What the formulas below need to know of a floating-point type.
struct Format {
  DType unsigned_bits;
  DType signed_bits;
  int fraction_bits;
  int bias;
  // ln 2 in two parts. The first is short enough for its product with an exponent to be exact.
  double ln2_high;
  double ln2_low;
  double exp_is_zero_below;
  double exp_is_infinite_above;
  double tanh_is_one_above;
  std::span<const double> exp, expm1, log, asin;
};

const Format& FormatOf(Term x) {
  static constexpr Format kF32 = {.unsigned_bits = DType::kU32,
                                  .signed_bits = DType::kI32,
                                  .fraction_bits = 23,
                                  .bias = 127,
                                  .ln2_high = 0x1.62e4p-1,
                                  .ln2_low = 0x1.7f7d1cp-20,
                                  .exp_is_zero_below = -105,
                                  .exp_is_infinite_above = 89,
                                  .tanh_is_one_above = 10,
                                  .exp = coefficients::kExpF32,
                                  .expm1 = coefficients::kExpm1F32,
                                  .log = coefficients::kLogF32,
                                  .asin = coefficients::kAsinF32};
  static constexpr Format kF64 = {.unsigned_bits = DType::kU64,
                                  .signed_bits = DType::kI64,
                                  .fraction_bits = 52,
                                  .bias = 1023,
                                  .ln2_high = 0x1.62e42feep-1,
                                  .ln2_low = 0x1.a39ef35793c76p-33,
                                  .exp_is_zero_below = -746,
                                  .exp_is_infinite_above = 710,
                                  .tanh_is_one_above = 20,
                                  .exp = coefficients::kExpF64,
                                  .expm1 = coefficients::kExpm1F64,
                                  .log = coefficients::kLogF64,
                                  .asin = coefficients::kAsinF64};
  return x.dtype() == DType::kF64 ? kF64 : kF32;
}

Term Polynomial(Term x, std::span<const double> coefficients) {
  Term sum = x.Number(coefficients.back());
  for (const double c : coefficients | std::views::reverse | std::views::drop(1)) {
    sum = Fma(sum, x, x.Number(c));
  }
  return sum;
}

// These pass NaN through, in the operand order that is one instruction on x86.
Term AtMost(Term x, double limit) { return Apply(ScalarOp::kLeast, x.Number(limit), x); }
Term AtLeast(Term x, double limit) { return Apply(ScalarOp::kGreatest, x.Number(limit), x); }

Term WithSignOf(Term source, Term non_negative) {
  const DType bits = FormatOf(source).unsigned_bits;
  const Term sign = Bitcast(source, bits) & Bitcast(source.Number(-0.0), bits);
  return Bitcast(Bitcast(non_negative, bits) | sign, source.dtype());
}

// x = n ln 2 + remainder, with the remainder within ln 2 / 2.
struct Reduced {
  Term remainder;
  Term exponent;  // An integer whose low bits are n + offset.
};

Reduced ReduceByLn2(Term x, int offset) {
  const Format& format = FormatOf(x);
  // Adding a number this large rounds to an integer and leaves it in the low bits.
  const Term shifter = x.Number(std::ldexp(1.5, format.fraction_bits) + offset);
  const Term shifted = Fma(x, x.Number(std::numbers::log2e), shifter);
  const Term n = shifted - shifter;
  const Term rough = Fma(n, x.Number(-format.ln2_high), x);
  return {Fma(n, x.Number(-format.ln2_low), rough), Bitcast(shifted, format.unsigned_bits)};
}

Term PowerOfTwo(Term biased_exponent, Term like) {
  return Bitcast(biased_exponent << FormatOf(like).fraction_bits, like.dtype());
}

// exp(x + correction), for a correction far smaller than 1.
Term ExpCorrected(Term x, std::optional<Term> correction) {
  const Format& format = FormatOf(x);
  const Term clamped = AtMost(AtLeast(x, format.exp_is_zero_below), format.exp_is_infinite_above);
  const auto [remainder, exponent] = ReduceByLn2(clamped, 2 * format.bias);
  const Term r = correction ? remainder + *correction : remainder;
  const Term fraction = Fma(Polynomial(r, format.exp), r, x.Number(1));
  // Two factors, since 2^n alone is out of range near overflow and for subnormal results.
  const Term half = exponent >> 1;
  return fraction * PowerOfTwo(half, x) * PowerOfTwo(exponent - half, x);
}

// For positive finite x: log x = exponent ln 2 + log(1 + f), and log(1 + f) = 2 atanh s.
struct LogParts {
  Term exponent;
  Term f;
  Term s;
};

LogParts SplitLog(Term x) {
  const Format& format = FormatOf(x);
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

// A value held as an unevaluated sum, for about twice the precision.
struct Pair {
  Term high;
  Term low;
};

// Exact if a is zero or at least as large as b.
Pair OrderedSum(Term a, Term b) { return {a + b, (a - (a + b)) + b}; }

Pair Product(Pair a, Term b) { return {a.high * b, Fma(a.low, b, Fma(a.high, b, -(a.high * b)))}; }

// The exponential multiplies the error of y log x by up to 700, so the logarithm is a Pair.
Term PowOfMagnitude(Term x, Term y) {
  const Format& format = FormatOf(x);
  const auto [exponent, f, s] = SplitLog(x);
  const Term two = x.Number(2);
  const Pair divisor = OrderedSum(two, f);
  const Term s_error = Fma(-s, divisor.low, Fma(-s, divisor.high, f)) / divisor.high;
  const Pair two_thirds = {x.Number(2.0 / 3), x.Number(0x1.5555555555555p-55)};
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
  const Term error = Fma(y, log.low, Fma(y, log.high, -product));
  const Term in_range = Less(Abs(product), x.Number(-format.exp_is_zero_below));
  return ExpCorrected(product, Select(in_range, error, x.Number(0)));
}

Term IsWhole(Term x) { return Equal(Apply(ScalarOp::kRoundEven, x), x); }

}  // namespace

Term Exp(Term x) { return ExpCorrected(x, std::nullopt); }

Term Log(Term x) {
  const Format& format = FormatOf(x);
  const auto [exponent, f, s] = SplitLog(x);
  const Term tail = s * s * Polynomial(s * s, format.log);
  // 2s = f - s f, which leaves the rounding of s in a term that is small beside f.
  const Term small = Fma(s, tail - f, exponent * x.Number(format.ln2_low));
  return WithLogSpecialCases(x, Fma(exponent, x.Number(format.ln2_high), f + small));
}

// tanh a = e / (e + 2) with e = expm1(2a), which does not cancel near zero.
Term Tanh(Term x) {
  const Format& format = FormatOf(x);
  const Term a = AtMost(Abs(x), format.tanh_is_one_above);
  const auto [r, exponent] = ReduceByLn2(a + a, format.bias);
  const Term scale = PowerOfTwo(exponent, x);
  const Term e = Fma(Fma(r * r, Polynomial(r, format.expm1), r), scale, scale - x.Number(1));
  return WithSignOf(x, Apply(ScalarOp::kDivBounded, e, e + x.Number(2)));
}

// Near zero, acos x = pi/2 - asin x. Elsewhere, acos |x| = 2 asin sqrt((1 - |x|) / 2).
Term Acos(Term x) {
  const Term half = x.Number(0.5);
  const Term is_central = LessEqual(Abs(x), half);
  const Term z = Select(is_central, x * x, Fma(Abs(x), x.Number(-0.5), half));
  const Term s = Select(is_central, x, Apply(ScalarOp::kSqrt, z));
  const Term asin = Fma(s * z, Polynomial(z, FormatOf(x).asin), s);
  const Term twice = asin + asin;
  const Term outer = Select(Less(x, x.Number(0)), x.Number(std::numbers::pi) - twice, twice);
  return Select(is_central, x.Number(std::numbers::pi / 2) - asin, outer);
}

Term Pow(Term x, Term y) {
  const Term wide_x = Convert(Abs(x), DType::kF64);
  const Term wide_y = Convert(y, DType::kF64);
  const Term magnitude =
      x.dtype() == DType::kF64 ? PowOfMagnitude(wide_x, wide_y) : Exp(wide_y * Log(wide_x));
  const Term one = x.Number(1);
  const Term zero = x.Number(0);
  const Term infinity = x.Number(kInfinity);
  const Term is_one =
      Equal(y, zero) | Equal(x, one) | (Equal(Abs(x), one) & Equal(Abs(y), infinity));
  const Term is_complex = Less(x, zero) & Less(Abs(x), infinity) & Not(IsWhole(y));
  const Term is_odd = IsWhole(y) & Not(IsWhole(y * x.Number(0.5)));
  const Term real = WithSignOf(Select(is_odd, x, one), Convert(magnitude, x.dtype()));
  return Select(is_one, one, Select(is_complex, x.Number(kNan), real));
}

}  // namespace opkiln
