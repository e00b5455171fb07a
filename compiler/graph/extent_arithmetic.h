// Sums, quotients and minima of extents, in a normal form.
//
// A sum is multiplied out, and what all its terms share becomes a factor again. A maximum is
// written with a minimum. Whatever could be negative is moved out of quotients and minima. There
// are no other rules, so extents that are equal for a deeper reason may be spelt differently.

#ifndef OPKILN_COMPILER_GRAPH_EXTENT_ARITHMETIC_H_
#define OPKILN_COMPILER_GRAPH_EXTENT_ARITHMETIC_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/graph/extent.h"

namespace opkiln {

// A result that would be past the limits is too complex, and so is all that is made from it.
// CheckShape refuses such an extent.
bool IsTooComplex(const Extent& extent);
// The names and numbers in its derived dimensions.
size_t LeavesOf(const Extent& extent);

// `a * b`, for operands whose factors could overflow.
Extent BoundedProduct(const Extent& a, const Extent& b);
Extent Sum(std::span<const Extent> extents);
Extent operator+(const Extent& a, const Extent& b);
Extent operator-(const Extent& a, const Extent& b);
// The divisor is a positive number, or divides exactly, or neither operand has a difference.
bool CanDivide(const Extent& a, const Extent& b);
// Requires `CanDivide(a, b)`.
Extent FloorDiv(const Extent& a, const Extent& b);
Extent Minimum(const Extent& a, const Extent& b);
Extent Maximum(const Extent& a, const Extent& b);

// An extent as `positive` - `negative`, neither of which has a difference in it.
struct SignedParts {
  Extent positive;
  Extent negative;
};
SignedParts SplitBySign(const Extent& extent);
// For any values of its dimensions.
bool IsNeverNegative(const Extent& extent);
// Whether it is a sum with a negative term.
bool IsDifference(const Symbol& dimension);
// The term without dimensions, once it is multiplied out.
int64_t ConstantTerm(const Extent& extent);

// Calls `visit` on its dimensions, and on those that they are derived from.
void ForEachSymbol(const Extent& extent, absl::FunctionRef<void(const Symbol&)> visit);
// With other extents for the named dimensions.
Extent Substitute(const Extent& extent, absl::FunctionRef<Extent(const std::string&)> value_of);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_EXTENT_ARITHMETIC_H_
