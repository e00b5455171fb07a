#include "compiler/interpreter/interval.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "compiler/graph/number.h"
#include "compiler/graph/op_table.h"
#include "compiler/interpreter/evaluator.h"
#include "compiler/interpreter/float_limits.h"

// Nearly every operator is monotonic in each operand, so its range is spanned by its values at the
// ends of its operands. Float ranges are then rounded outward, which covers the rounded result and
// also the unrounded one that an FMA would use.

namespace opkiln {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kElementaryUlps = 4;
// A blocked sum may round each term this many times more than a pairwise sum does.
constexpr double kExtraSumRoundings = 32;

using Operands = std::array<Interval, kMaxArity>;

Interval Between(double low, double high) { return {Element::Real(low), Element::Real(high)}; }

Interval Anything(DType dtype) {
  if (IsFloat(dtype)) return Between(-kInfinity, kInfinity);
  return {Element::Integer(LowestInteger(dtype)), Element::Integer(HighestInteger(dtype))};
}

bool IsPoint(const Interval& x) { return x.low == x.high; }
bool IsNan(const Interval& x) { return std::isnan(x.low.real()); }
bool IsAnyFloat(const Interval& x) {
  return x.low.real() == -kInfinity && x.high.real() == kInfinity;
}
double Magnitude(const Interval& x) { return std::max(-x.low.real(), x.high.real()); }
double Width(const Interval& x) { return x.high.real() - x.low.real(); }
bool HasZero(const Interval& x) { return x.low.real() <= 0 && x.high.real() >= 0; }
bool HasBothSigns(const Interval& x) {
  return std::signbit(x.low.real()) != std::signbit(x.high.real());
}

bool IsBelow(DType dtype, Element a, Element b) {
  if (!IsFloat(dtype)) return IsLess(dtype, a, b);
  return a.real() < b.real() || (a.real() == b.real() && a.integer() < b.integer());
}

Interval Hull(DType dtype, const Interval& a, const Interval& b) {
  if (IsFloat(dtype) && (IsNan(a) || IsNan(b))) return IsNan(a) && IsNan(b) ? a : Anything(dtype);
  return {IsBelow(dtype, b.low, a.low) ? b.low : a.low,
          IsBelow(dtype, a.high, b.high) ? b.high : a.high};
}

// An operand that the operator lacks is a point.
Interval AtEnds(const ElementOp& op, const Interval& a, const Interval& b) {
  const auto at = [&](Element x, Element y) {
    return IntervalDomain::Exactly(Evaluate(op, {x, y}));
  };
  const auto along_a = [&](Element y) {
    return IsPoint(a) ? at(a.low, y) : Hull(op.result, at(a.low, y), at(a.high, y));
  };
  return IsPoint(b) ? along_a(b.low) : Hull(op.result, along_a(b.low), along_a(b.high));
}

// Without a branch, which would go either way at random.
double FloatAtOrBelow(double value) {
  const auto nearest = static_cast<float>(value);
  const auto bits = std::bit_cast<int32_t>(nearest);
  return std::bit_cast<float>(bits - static_cast<int32_t>(nearest > value) * (bits >> 31 | 1));
}

// Widens by `relative` and `absolute` error, to ends that the arithmetic type holds.
Interval Outward(DType dtype, const Interval& x, double relative = 0, double absolute = 0) {
  const auto lower = [&](double end) {
    const double error = std::isfinite(end) ? std::abs(end) * relative + absolute : 0;
    if (error > 0) end -= error;
    return dtype == DType::kF64 ? end : FloatAtOrBelow(end);
  };
  return Between(lower(x.low.real()), -lower(-x.high.real()));
}

// An elementary function errs by some ULP, but keeps its result's sign.
Interval WithinUlps(DType dtype, const Interval& x, double ulps) {
  if (IsNan(x)) return x;
  const FloatLimits& limits = LimitsOf(dtype);
  const Interval wide = Outward(dtype, x, ulps * limits.epsilon, ulps * limits.tiniest);
  const double low = wide.low.real();
  const double high = wide.high.real();
  return Between(!std::signbit(x.low.real()) && low < 0 ? 0.0 : low,
                 std::signbit(x.high.real()) && high > 0 ? -0.0 : high);
}

bool Overlap(DType dtype, const Interval& a, const Interval& b) {
  if (IsFloat(dtype) && (IsNan(a) || IsNan(b))) return false;
  return !IsLess(dtype, a.high, b.low) && !IsLess(dtype, b.high, a.low);
}

// Whether the range may hold more than what lies between the values at the ends.
bool IsUnbounded(const ElementOp& op, const Interval& a, const Interval& b) {
  if (op.op == Op::kSignBit && IsNan(a)) return true;
  if (IsPoint(a) && IsPoint(b)) return false;
  if (op.op == Op::kEqual || op.op == Op::kNotEqual) return Overlap(op.operand, a, b);
  if (!IsFloat(op.operand)) {
    // Arithmetic and casts between integers wrap, and a cast to bool singles out zero.
    if (op.op == Op::kCast) return IsInteger(op.operand) && !IsFloat(op.result);
    return IsInteger(op.result) && op.op != Op::kMaximum && op.op != Op::kMinimum;
  }
  if (IsAnyFloat(a) || IsAnyFloat(b)) return true;
  if (op.op == Op::kCast) return op.result == DType::kBool && HasZero(a);
  if (op.op == Op::kAcos) return a.low.real() < -1 && a.high.real() > 1;
  if (op.op == Op::kSin || op.op == Op::kCos) return std::isinf(Magnitude(a));
  if (op.op == Op::kTan) return !(Width(a) < 1) || std::tan(a.low.real()) > std::tan(a.high.real());
  if (op.op == Op::kMul)
    return (HasZero(a) && std::isinf(Magnitude(b))) || (HasZero(b) && std::isinf(Magnitude(a)));
  if (op.op == Op::kDiv) return HasBothSigns(b) || (HasZero(a) && HasZero(b));
  if (op.op != Op::kPow) return false;
  if (IsNan(a) || IsNan(b)) return true;  // pow(1, NaN) and pow(NaN, 0) are 1.
  return std::signbit(a.low.real()) && (!IsPoint(b) || (HasBothSigns(a) && b.low.real() < 0));
}

Interval ExactRange(const ElementOp& op, const Interval& a, const Interval& b) {
  if (IsUnbounded(op, a, b)) return Anything(op.result);
  const bool turns_at_zero = (op.op == Op::kAbs || op.op == Op::kPow) && IsFloat(op.operand);
  const Interval range = AtEnds(op, a, b);
  if ((op.op == Op::kSin || op.op == Op::kCos) && !IsPoint(a)) {
    // With a second derivative of at most 1, this is how far a curve can leave its chord.
    return Outward(DType::kF64, range, 0, std::min(Width(a) * Width(a) / 8, 2.0));
  }
  if (!turns_at_zero || !HasBothSigns(a)) return range;
  return Hull(op.result, range, AtEnds(op, Between(0, 0), b));
}

Interval Sum(DType dtype, std::span<const Interval> row) {
  // Extended precision keeps this sum's own error below that of an f64 kernel.
  long double low = 0;
  long double high = 0;
  long double magnitude = 0;
  bool unknown = false;
  for (const Interval& term : row) {
    if (IsNan(term)) return term;
    unknown |= IsAnyFloat(term);
    low += term.low.real();
    high += term.high.real();
    for (const Element end : {term.low, term.high}) {
      if (std::isfinite(end.real())) magnitude += std::abs(end.real()) / 2;
    }
  }
  const auto count = static_cast<double>(row.size());
  const double roundings = std::min(count, kExtraSumRoundings + 2 * std::log2(count));
  const FloatLimits& limits = LimitsOf(dtype);
  if (unknown || magnitude > limits.largest / 4) return Anything(dtype);
  if (std::isnan(low) || std::isnan(high)) {
    return std::isnan(low) && std::isnan(high) ? Between(kNan, kNan) : Anything(dtype);
  }
  // A sum may start from +0 or from its first term, so the sign of a zero is open.
  const auto error = static_cast<double>(magnitude * roundings * limits.epsilon / 2);
  const Interval sum =
      Between(low == 0 ? -0.0 : static_cast<double>(low), static_cast<double>(high));
  return Outward(dtype, sum, 0, error);
}

Interval Product(DType dtype, std::span<Interval> row) {
  // The largest and the smallest partial product in any order.
  double growth = 1;
  double decay = 1;
  for (const Interval& factor : row) {
    if (IsNan(factor)) return factor;
    growth *= std::max(Magnitude(factor), 1.0);
    decay *= std::min({std::abs(factor.low.real()), std::abs(factor.high.real()), 1.0});
  }
  const FloatLimits& limits = LimitsOf(dtype);
  if (growth > limits.largest / 2) return Anything(dtype);
  const auto count = static_cast<double>(row.size());
  const double underflow = decay * limits.epsilon < limits.tiniest ? limits.tiniest * growth : 0;
  return Outward(dtype, FoldPairwise(IntervalDomain(), Op::kReduceProd, DType::kF64, row),
                 count * limits.epsilon, count * underflow);
}

// Checking a large graph is nearly all f32 arithmetic on ordinary numbers, which needs none of the
// cases of `Apply`. `ends` gives the values between which the result lies.
template <typename Ends>
void ApplyOrdinary(const ElementOp& op, const Interval* a, const Interval* b,
                   std::span<Interval> results, Ends ends) {
  for (size_t i = 0; i < results.size(); ++i) {
    const auto values = ends(a[i].low.real(), a[i].high.real(), b[i].low.real(), b[i].high.real());
    double low = values[0];
    double high = values[0];
    double sum = 0;
    uint64_t differences = 0;
    for (const double value : values) {
      low = std::min(low, value);
      high = std::max(high, value);
      sum += value;
      differences |= std::bit_cast<uint64_t>(value) ^ std::bit_cast<uint64_t>(values[0]);
    }
    const bool is_ordinary =
        std::isfinite(sum + Width(b[i])) && (low * high != 0 || differences == 0);
    results[i] = is_ordinary ? Between(FloatAtOrBelow(low), -FloatAtOrBelow(-high))
                             : IntervalDomain::Apply(op, {a[i], b[i]});
  }
}

}  // namespace

bool Admits(const Interval& interval, DType dtype, Element value) {
  if (!IsFloat(dtype)) {
    return !IsLess(dtype, value, interval.low) && !IsLess(dtype, interval.high, value);
  }
  if (std::isnan(value.real())) return IsNan(interval) || IsAnyFloat(interval);
  const double low = interval.low.real();
  const double high = interval.high.real();
  return (low <= value.real() || RoundTo(dtype, low) == value.real()) &&
         (value.real() <= high || RoundTo(dtype, high) == value.real());
}

Interval IntervalDomain::Apply(const ElementOp& op, const Operands& operands) {
  const auto& [a, b, c] = operands;
  if (op.op == Op::kSelect) {
    if (!IsPoint(a)) return Hull(op.result, b, c);
    return a.low.integer() != 0 ? b : c;
  }
  const Interval range = ExactRange(op, a, b);
  if (!IsFloat(op.result)) return range;
  if (IsElementary(op.op)) return WithinUlps(op.result, range, kElementaryUlps);
  // An f64 product has been rounded here already. Division by a power of two is a product too.
  if ((op.op == Op::kMul || op.op == Op::kDiv) && op.result == DType::kF64)
    return WithinUlps(op.result, range, 1);
  return Outward(op.result, range);
}

void IntervalDomain::ApplyToAll(const ElementOp& op,
                                const std::array<const Interval*, kMaxArity>& operands,
                                std::span<Interval> results) {
  const auto [a, b, c] = operands;
  const auto apply = [&](auto ends) { ApplyOrdinary(op, a, b, results, ends); };
  if (IsFloat(op.operand) && IsFloat(op.result) && op.result != DType::kF64) {
    if (op.op == Op::kAdd)
      return apply([](double w, double x, double y, double z) { return std::array{w + y, x + z}; });
    if (op.op == Op::kSub)
      return apply([](double w, double x, double y, double z) { return std::array{w - z, x - y}; });
    if (op.op == Op::kMul) {
      return apply([](double w, double x, double y, double z) {
        return std::array{w * y, w * z, x * y, x * z};
      });
    }
    if (op.op == Op::kDiv) {
      return apply([](double w, double x, double y, double z) {
        return std::array{y * z > 0 ? w / y : kNan, w / z, x / y, x / z};
      });
    }
    if (op.op == Op::kCast) {
      return apply([to = op.result](double w, double x, double /*y*/, double /*z*/) {
        const double low = RoundTo(to, w);
        return std::array{
            low, std::bit_cast<uint64_t>(w) == std::bit_cast<uint64_t>(x) ? low : RoundTo(to, x)};
      });
    }
  }
  for (size_t i = 0; i < results.size(); ++i) results[i] = Apply(op, {a[i], b[i], c[i]});
}

Interval IntervalDomain::Unknown(DType dtype) { return Anything(dtype); }

// Floats accumulate in f64, in any order.
void IntervalDomain::Scan(Op op, DType dtype, std::span<Interval> row) {
  const FloatLimits& limits = LimitsOf(DType::kF64);
  const DType wide = IsFloat(dtype) ? DType::kF64 : dtype;
  const bool is_sum = op == Op::kCumSum;
  Interval running = row[0];
  double reach = is_sum ? 0 : 1;  // Of any finite partial result.
  for (size_t i = 0; i < row.size(); ++i) {
    if (i > 0) running = Apply({CombinerOf(op), wide, wide}, {running, row[i]});
    if (!IsFloat(dtype) || IsNan(running)) {
      row[i] = running;
      continue;
    }
    const double size = std::isfinite(Magnitude(row[i])) ? Magnitude(row[i]) : 0;
    reach = is_sum ? reach + size : reach * std::max(size, 1.0);
    const auto steps = static_cast<double>(i);
    if (reach > limits.largest / 4 || (!is_sum && std::isinf(Magnitude(running)))) {
      row[i] = Anything(dtype);
    } else if (is_sum) {
      row[i] = Outward(dtype, running, 0, steps * limits.epsilon * reach);
    } else {
      row[i] = Outward(dtype, running, steps * limits.epsilon, steps * limits.tiniest * reach);
    }
  }
}

Interval IntervalDomain::Reduce(Op op, DType dtype, std::span<Interval> row) {
  if (!IsFloat(dtype) || row.size() == 1) return FoldPairwise(IntervalDomain(), op, dtype, row);
  if (op == Op::kReduceSum) return Sum(dtype, row);
  if (op == Op::kReduceProd) return Product(dtype, row);
  // Which of two tied zeros wins depends on the order.
  const Interval extreme = FoldPairwise(IntervalDomain(), op, dtype, row);
  return Between(extreme.low.real() == 0 ? -0.0 : extreme.low.real(),
                 extreme.high.real() == 0 ? 0.0 : extreme.high.real());
}

}  // namespace opkiln
