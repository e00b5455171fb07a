// Elementwise operators.

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "compiler/graph/number.h"
#include "compiler/ops/families.h"

namespace opkiln::ops {
namespace {

using enum DTypeClass;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Value Truth(Value x) { return Cast(x, DType::kBool); }

// Of a literal, the constant itself. Otherwise always a node, since a cast to a half type rounds.
Results ExplicitCast(const Call& c) {
  if (c.binding("x").literal) return c["x"];
  return Value(c.builder(), c.builder().Cast(c["x"].id(), c.Get<DType>("dtype")));
}

template <Op op>
Results OfFloatsOrIntegers(const Call& c) {
  const Value x = c["x"];
  return Unary(op, IsFloat(x.dtype()) ? x : Cast(x, DType::kF32));
}

template <Op op>
Results Logical(const Call& c) {
  return Binary(op, Truth(c["a"]), Truth(c["b"]));
}

Results Sign(const Call& c) {
  const Value x = c["x"];
  if (IsUnsigned(x.dtype())) return Min(x, 1);
  return Select(x > 0, 1, Select(x < 0, -1, x));
}

Results SignBit(const Call& c) {
  const Value x = c["x"];
  return IsFloat(x.dtype()) ? Unary(Op::kSignBit, x) : x < 0;
}

Results Logarithm(const Call& c) {
  const Value x = c["x"];
  if (c.Word("base") == "e") return Log(x);
  return Cast(Log(Widen(x)) / (c.Word("base") == "2" ? std::numbers::ln2 : std::numbers::ln10),
              x.dtype());
}

Value BySquaring(Value x, int64_t exponent) {
  if (exponent == 1) return x;
  const Value rest = BySquaring(x * x, exponent / 2);
  return exponent % 2 == 0 ? rest : rest * x;
}

Value ScalarPower(const Call& c, Value x, double p) {
  constexpr double kCaseTolerance = 1e-9;
  const double size = std::abs(p);
  const double whole = std::round(size);
  const bool is_whole =
      std::abs(size - whole) < kCaseTolerance && whole <= std::numeric_limits<int32_t>::max();
  const auto count = static_cast<int64_t>(is_whole ? whole : 1);
  if (count == 0) return Full(x, x.shape(), 1);
  if (is_whole && IsInteger(x.dtype())) {
    c.Require(p > 0, "integers have no power ", p, "; cast x to a float first");
    return BySquaring(x, count);
  }
  const DType dtype = IsFloat(x.dtype()) ? x.dtype() : DType::kF32;
  x = Cast(x, ArithmeticType(dtype));
  if (std::abs(size - 0.5) < kCaseTolerance) return Cast(p < 0 ? 1 / Sqrt(x) : Sqrt(x), dtype);
  // The primitive is exp(p ln x) without its loss of accuracy, and equals squaring where p is
  // whole.
  const double exponent = is_whole ? std::copysign(whole, p) : p;
  const Value power = Binary(Op::kPow, x, exponent);
  if (!is_whole) return Cast(Select(x < 0, std::nan(""), power), dtype);
  const bool loses_parity = count % 2 != 0 && RoundTo(x.dtype(), whole) != whole;
  return Cast(loses_parity ? Select(Unary(Op::kSignBit, x), -power, power) : power, dtype);
}

Results Power(const Call& c) {
  const Value x = c["x"];
  const Value exponent = c["exponent"];
  if (!c.Require(exponent.present() != c.Has("p"), "needs either an exponent or p")) {
    return c.Failed();
  }
  if (c.Has("p")) return ScalarPower(c, x, c.Float("p"));
  if (IsFloat(x.dtype())) return Binary(Op::kPow, x, exponent);
  const Node node = c.builder().node(exponent.id());
  if (!c.Require(node.op == Op::kConstant && exponent.rank() == 0,
                 "takes floats, or integers with a literal exponent, not ", DTypeName(x.dtype()))) {
    return c.Failed();
  }
  const Scalar& p = node.attributes.value;
  return ScalarPower(c, x,
                     IsFloat(exponent.dtype())
                         ? std::get<double>(p)
                         : IntegerToFloat(std::get<int64_t>(p), exponent.dtype(), DType::kF64));
}

// C's fmod. A quotient below 2^28 times an f32 is exact in f64, so ten steps of long division give
// the exact remainder of any two. An f64 has no wider type, and takes one inexact step.
Value FloatRemainder(Value a, Value b) {
  constexpr int kDigitBits = 28;
  const int steps = a.dtype() == DType::kF64 ? 1 : 10;
  const Value divisor = Abs(Cast(b, DType::kF64));
  Value rest = Abs(Cast(a, DType::kF64));
  const Value is_reduced = rest < divisor;
  for (int step = steps - 1; step >= 0; --step) {
    const Value unit = divisor * std::ldexp(1.0, kDigitBits * step);
    rest = rest - Unary(Op::kFloor, rest / unit) * unit;
  }
  if (steps == 1) rest = Clamp(Select(rest < 0, rest + divisor, rest), 0, divisor);
  const Value size = Cast(rest, a.dtype());
  return Select(is_reduced, a, Select(Unary(Op::kSignBit, a), -size, size));
}

Value Remainder(Value a, Value b) {
  return IsFloat(a.dtype()) ? FloatRemainder(a, b) : Binary(Op::kRem, a, b);
}

// Whether truncating the quotient rounded it up.
Value Overshoots(Value remainder, Value b) {
  return NotEqual(remainder, 0) & NotEqual(remainder < 0, b < 0);
}

Value FloorMod(Value a, Value b) {
  const Value rest = Remainder(a, b);
  if (IsUnsigned(a.dtype())) return rest;
  const Value floored = Select(Overshoots(rest, b), rest + b, rest);
  if (!IsFloat(a.dtype())) return floored;
  return Select(Equal(rest, 0), Select(b < 0, -0.0, Abs(rest)), floored);
}

Value FloorDiv(Value a, Value b) {
  if (IsUnsigned(a.dtype())) return a / b;
  const Value rest = Remainder(a, b);
  const Value excess = Cast(Overshoots(rest, b), a.dtype());
  if (!IsFloat(a.dtype())) return a / b - excess;
  const auto exact = [](Value x) { return Cast(x, DType::kF64); };
  const Value whole =
      Cast(Unary(Op::kRoundEven, (exact(a) - exact(rest)) / exact(b)) - exact(excess), a.dtype());
  const Value quotient = a / b;
  return Select(Equal(b, 0), quotient, Select(Equal(whole, 0), quotient * 0, whole));
}

template <Value (*divide)(Value, Value)>
Results Division(const Call& c) {
  return Cast(divide(Widen(c["a"]), Widen(c["b"])), c["a"].dtype());
}

Value RoundInteger(const Call& c, Value x) {
  if (c.Int("decimals") >= 0) return x;
  int64_t unit = 1;
  for (int64_t i = c.IntWithin("decimals", -18, 0); i < 0; ++i) unit *= 10;
  const Value wide = x.dtype() == DType::kU64 ? x : Cast(x, DType::kI64);
  const Value units = FloorDiv(wide, Full(wide, {}, unit));
  const Value goes_up = wide - units * unit + BitAnd(units, 1) > unit / 2;
  return Cast((units + Cast(goes_up, wide.dtype())) * unit, x.dtype());
}

Results Round(const Call& c) {
  const Value x = c["x"];
  if (!IsFloat(x.dtype())) return RoundInteger(c, x);
  const int64_t decimals = c.Int("decimals");
  if (decimals == 0) return Unary(Op::kRoundEven, x);
  const Value wide = Widen(x);
  // Parsed, since the last bit of std::pow depends on the C library.
  const std::string digits = absl::StrCat(decimals).substr(decimals < 0 ? 1 : 0);
  const double scale =
      std::get<double>(ParseScalar("1e" + digits, wide.dtype()).value_or(kInfinity));
  if (decimals < 0) {
    const Value units = Unary(Op::kRoundEven, wide / scale);
    return Cast(std::isinf(scale) ? units : units * scale, x.dtype());
  }
  const Value scaled = wide * scale;
  return Cast(Select(Abs(scaled) < kInfinity, Unary(Op::kRoundEven, scaled) / scale, wide),
              x.dtype());
}

Value Bound(const Call& c, std::string_view name) {
  const Value x = c["x"];
  const Value bound = c[name];
  if (ElementCount(bound.shape()) == 1) return Reshape(bound, {});
  int stretched = 0;
  bool fits = bound.rank() <= x.rank();
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Extent extent = bound.extent(axis - x.rank() + bound.rank());
    stretched += extent == x.extent(axis) ? 0 : 1;
    fits &= extent == x.extent(axis) || extent == 1;
  }
  c.Require(fits && stretched <= 1, name, " must be a scalar, or stretch to ",
            FormatShape(x.shape()), " along at most one axis, but has shape ",
            FormatShape(bound.shape()), "; maximum and minimum broadcast freely");
  return bound;
}

Results Clip(const Call& c) {
  Value x = c["x"];
  if (c["lo"].present()) x = Max(x, Bound(c, "lo"));
  if (c["hi"].present()) x = Min(x, Bound(c, "hi"));
  return x;
}

// As PyTorch's clamp. At a bound, x gets none of it if the bounds are numbers, and else half.
Value ClipGradient(const Call& c, const Adjoint& a) {
  const Value x = c["x"];
  const Value lo = c["lo"].present() ? Bound(c, "lo") : Full(x, {}, -kInfinity);
  const Value hi = c["hi"].present() ? Bound(c, "hi") : Full(x, {}, kInfinity);
  const auto is_tensor = [&](std::string_view name) {
    return c[name].present() && !c.binding(name).literal;
  };
  const Value inside = Select((x > lo) & (x < hi), a.g, 0);
  if (!is_tensor("lo") && !is_tensor("hi")) return inside;
  const auto half_at = [&](Value bound) {
    return Select(Equal(x, bound) & (lo < hi), a.g * 0.5, 0);
  };
  if (a.operand == "x")
    return Select(Equal(x, lo) & Equal(x, hi), a.g, inside + half_at(lo) + half_at(hi));
  const bool is_lo = a.operand == "lo";
  const Value bound = is_lo ? lo : hi;
  const Value is_chosen = is_lo ? (x < lo) & (lo <= hi) : (x > hi) | (hi < lo);
  return Reshape(SumTo(Select(is_chosen, a.g, half_at(bound)), bound.shape()),
                 c[a.operand].shape());
}

Value ZeroGradient(const Call& c, const Adjoint& /*adjoint*/) { return c.Failed(); }

// The remainder is a less a whole multiple of b.
Value RemainderGradient(const Call& c, const Adjoint& a) {
  if (a.operand == "a") return a.g;
  return a.g * Unary(Op::kRoundEven, (Widen(a.y) - Widen(c["a"])) / Widen(c["b"]));
}

Results Where(const Call& c) { return Select(c["condition"], c["a"], c["b"]); }
Results AddCDiv(const Call& c) { return c["x1"] + c["x2"] / c["x3"] * c.Float("alpha"); }
Results Square(const Call& c) { return c["x"] * c["x"]; }
Results Subtract(const Call& c) { return c["a"] - c["b"]; }
Results Reciprocal(const Call& c) { return 1 / c["x"]; }
Results Rsqrt(const Call& c) { return 1 / Sqrt(c["x"]); }
Results LogicalNot(const Call& c) { return !Truth(c["x"]); }
Results BitNot(const Call& c) { return Binary(Op::kBitXor, c["x"], -1); }

constexpr auto kElementwiseRows = std::to_array<Row>({
    {"cast(x, dtype: dtype)", kAny, ExplicitCast,
     "Converts, as the [numerics](text-form.md#numerics) say. `f16(x)` is short for it.",
     "input x: f32[4]; output y = cast(x, i8)"},
    {"log(x, base: word in [e, 2, 10] = e, precision: word in [high, intrinsic] = high)", kFloat,
     Logarithm, "`ln x / ln base`. Both precisions give the accurate result.",
     "input x: f32[4]; output y = log(x, base=10)"},
    {"exp2(x)", kNumber, OfFloatsOrIntegers<Op::kExp2>, "`2^x`. Integers give f32."},
    {"expm1(x)", kNumber, OfFloatsOrIntegers<Op::kExpm1>,
     "`e^x - 1`, accurate near zero. Integers give f32."},
    {"pow(x, exponent?: tensor, p?: float)", kNumber, Power,
     "With an exponent, C's `pow` of floats. With `p`, or of integers with a literal exponent, "
     "PyPTO's: ones at 0, a square root at 1/2, and NaN for a negative x unless p is whole (all "
     "within 1e-9). Integers give f32 unless p is an i32, and a negative i32 is refused.",
     "input x: f32[4]; input i: i32[4]; output y = pow(x, x), z = pow(i, p=3)"},
    {"signbit(x)", kNumber, SignBit, "bool: whether x is negative or -0. Either answer for a NaN."},
    {"logical_not(x)", kAny, LogicalNot, "bool: `x == 0`."},
    {"logical_and(a: tensor, b: tensor)", kAny, Logical<Op::kLogicalAnd>,
     "bool: whether both are non-zero."},
    {"logical_or(a: tensor, b: tensor)", kAny, Logical<Op::kLogicalOr>,
     "bool: whether either is non-zero."},
    {"subtract(a, b)", kNumber, Subtract, "The same as `sub`."},
    {"square(x)", kNumber, Square, "`x * x`."},
    {"reciprocal(x)", kFloat, Reciprocal, "`1 / x`."},
    {"rsqrt(x)", kFloat, Rsqrt, "`1 / sqrt(x)`."},
    {"sign(x)", kNumber, Sign, "-1, 0 or 1. A zero or a NaN stays as it is.", "", ZeroGradient},
    {"round(x, decimals: int = 0)", kNumber, Round,
     "Rounds halves to even, at a decimal place. x stays as it is where `x * 10^decimals` "
     "overflows.",
     "input x: f32[4]; output y = round(x, 2)", ZeroGradient},
    {"clip(x, lo?, hi?)", kNumber, Clip,
     "`min(max(x, lo), hi)`. A bound is a scalar, or stretches to x along at most one axis.",
     "input x: f32[4]; output y = clip(x, hi=0.5)", ClipGradient},
    {"where(condition: condition, a, b)", kAny, Where, "The same as `select`.",
     "input x: f32[4]; output y = where(x > 0, x, 0)"},
    {"addcdiv(x1, x2, x3, alpha: float = 1)", kFloat, AddCDiv,
     "`x1 + x2 / x3 * alpha`, with alpha rounded to their dtype."},
    {"floor_div(a, b)", kNumber, Division<FloorDiv>, "The quotient, rounded down: Python's `//`.",
     "", ZeroGradient},
    {"floor_mod(a, b)", kNumber, Division<FloorMod>,
     "The remainder with the sign of b: Python's `%`.", "", RemainderGradient},
    {"mod(a, b)", kNumber, Division<Remainder>,
     "The remainder with the sign of a: C's `fmod`. Exact, except that in f64 this and the two "
     "above may err by a rounding of a.",
     "", RemainderGradient},
    {"bit_not(x)", kInteger, BitNot, "Flips every bit."},
});

}  // namespace

std::span<const Row> ElementwiseRows() { return kElementwiseRows; }

}  // namespace opkiln::ops
