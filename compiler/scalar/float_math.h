// What the elementary functions are built from: facts of f32 and f64, polynomials and exact sums.

#ifndef OPKILN_COMPILER_SCALAR_FLOAT_MATH_H_
#define OPKILN_COMPILER_SCALAR_FLOAT_MATH_H_

#include <limits>
#include <span>

#include "compiler/scalar/term.h"

namespace opkiln {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// What formulas need to know of a floating-point type.
struct FloatFormat {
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
  double erf_is_one_above;
};

const FloatFormat& FormatOf(Term x);

// Coefficients are listed lowest power first. The second form picks those of x's dtype.
Term Polynomial(Term x, std::span<const double> coefficients);
Term Polynomial(Term x, std::span<const double> for_f32, std::span<const double> for_f64);

// These pass NaN through, in the operand order that is one instruction on x86.
inline Term AtMost(Term x, double limit) { return Apply(ScalarOp::kLeast, x.Number(limit), x); }
inline Term AtLeast(Term x, double limit) { return Apply(ScalarOp::kGreatest, x.Number(limit), x); }

Term SignBit(Term x);
// x, negated where `source` has its sign bit set.
Term TimesSignOf(Term source, Term x);

// Adding this to a far smaller number rounds it to an integer n, and leaves n + offset in the low
// bits of the sum.
Term RoundingShifter(Term like, int offset);

// A value held as an unevaluated sum, for about twice the precision.
struct Pair {
  Term high;
  Term low;
};

// Exact if a is a multiple of b's last place, as when it is zero or at least as large as b.
Pair OrderedSum(Term a, Term b);
// Exact in either order.
Pair Sum(Term a, Term b);
Pair Product(Pair a, Term b);

// An f32 as two of 12 bits each, whose products with such others are exact.
Pair Halves(Term x);
// a * b + c, rounded once even without an FMA, for a c that all but cancels the product.
Term Residual(Term a, Term b, Term c);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_SCALAR_FLOAT_MATH_H_
