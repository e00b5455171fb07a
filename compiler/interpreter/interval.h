// Interval arithmetic that covers every value a correct kernel may compute.

#ifndef OPKILN_COMPILER_INTERPRETER_INTERVAL_H_
#define OPKILN_COMPILER_INTERPRETER_INTERVAL_H_

#include <array>
#include <optional>
#include <span>

#include "compiler/graph/graph.h"
#include "compiler/interpreter/element.h"

namespace opkiln {

// Both ends are included, and -0 lies below +0. For floats, two NaNs mean NaN for certain, and
// [-inf, inf] means any value, NaN too. No other interval holds a NaN.
struct Interval {
  Element low;
  Element high;
};

// Whether `value`, once stored as `dtype`, can come from `interval`. The zeros count as equal.
bool Admits(const Interval& interval, DType dtype, Element value);

// A domain for `Evaluator`.
struct IntervalDomain {
  using Value = Interval;

  static Interval Exactly(Element element) { return {element, element}; }
  static Interval Unknown(DType dtype);
  static std::optional<int64_t> Integer(const Interval& x) {
    return x.low == x.high ? std::optional(x.low.integer()) : std::nullopt;
  }
  static Interval Apply(const ElementOp& op, const std::array<Interval, kMaxArity>& operands);
  static void ApplyToAll(const ElementOp& op,
                         const std::array<const Interval*, kMaxArity>& operands,
                         std::span<Interval> results);
  static Interval Reduce(Op op, DType dtype, std::span<Interval> row);
  static void Scan(Op op, DType dtype, std::span<Interval> row);
  static void Contract(const MatrixProduct& product, const Interval* a, const Interval* b,
                       Interval* result);
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_INTERPRETER_INTERVAL_H_
