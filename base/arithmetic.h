#ifndef OPKILN_BASE_ARITHMETIC_H_
#define OPKILN_BASE_ARITHMETIC_H_

#include <cstdint>

namespace opkiln {

// For a count that is not negative and a positive unit.
constexpr int64_t CeilDiv(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }
constexpr int64_t RoundUp(int64_t count, int64_t unit) { return CeilDiv(count, unit) * unit; }

}  // namespace opkiln

#endif  // OPKILN_BASE_ARITHMETIC_H_
