// Reductions and scans that go on from tile to tile.

#ifndef OPKILN_COMPILER_BACKENDS_ASCEND_ACCUMULATOR_H_
#define OPKILN_COMPILER_BACKENDS_ASCEND_ACCUMULATOR_H_

#include <optional>
#include <vector>

#include "compiler/backends/ascend/arithmetic.h"

namespace opkiln::ascend {

// Joins values in an order of its own.
//
// The chip has no f64, so a precise float is several tiles of f32. A sum has what rounding has lost
// beside it. A product has that too, and its sign and its exponent apart, so that it neither
// overflows nor underflows on the way.
class Accumulator {
 public:
  enum class Precision : bool { kPlain, kPrecise };

  // Starts from the identity, in the current loop. `form` is that of its results.
  Accumulator(Arithmetic& arithmetic, Combiner combiner, DType dtype, const Form& form,
              Precision precision);

  // Call one of these two, once, in that loop or in loops inside it.
  void Add(const Value& x);
  // Adds each row or column of `x` in turn, and returns the results after each.
  Value Scan(const Value& x, const Form& form, Direction direction);
  Value Result();

 private:
  using Parts = std::vector<Value>;

  Parts Identity() const;
  Parts Split(const Value& x);
  Parts Combine(const Parts& a, const Parts& b);
  Parts CombineProducts(const Parts& a, const Parts& b);
  Value Join(const Parts& parts);
  Parts Current();
  void Replace(const Parts& parts);
  Parts ScanWithin(Parts parts, const Form& form, Direction direction);

  Arithmetic& math_;
  Builder& builder_;
  const Combiner combiner_;
  const DType dtype_;
  const Form form_;
  const bool is_precise_;
  const int depth_;
  Parts parts_;
  std::optional<Value> only_term_;  // If there is no loop.
};

}  // namespace opkiln::ascend

#endif  // OPKILN_COMPILER_BACKENDS_ASCEND_ACCUMULATOR_H_
