// The values that each dtype holds, and how wider ones are brought to them.

#ifndef OPKILN_COMPILER_GRAPH_NUMBER_H_
#define OPKILN_COMPILER_GRAPH_NUMBER_H_

#include <cstdint>

#include "abi/dtype.h"
#include "compiler/graph/graph.h"

namespace opkiln {

// The type in which arithmetic on `dtype` runs.
constexpr DType ArithmeticType(DType dtype) { return IsHalf(dtype) ? DType::kF32 : dtype; }

// The range of bool or an integer type, held as `Scalar` holds it.
constexpr int64_t LowestInteger(DType dtype) {
  return IsSigned(dtype) ? static_cast<int64_t>(~uint64_t{0} << (8 * ByteWidth(dtype) - 1)) : 0;
}
constexpr int64_t HighestInteger(DType dtype) {
  if (dtype == DType::kBool) return 1;
  if (IsSigned(dtype)) return ~LowestInteger(dtype);
  return static_cast<int64_t>(~uint64_t{0} >> (64 - 8 * ByteWidth(dtype)));
}

// Keeps the bits that an integer type has, and extends them by its signedness.
constexpr int64_t WrapTo(DType dtype, uint64_t bits) {
  const int spare = 64 - 8 * ByteWidth(dtype);
  if (IsSigned(dtype)) return static_cast<int64_t>(bits << spare) >> spare;
  return static_cast<int64_t>(bits << spare >> spare);
}

// Rounds once, to nearest even, to a float type.
double RoundTo(DType dtype, double value);

// The 16 bits of f16 or bf16. Encoding rounds.
uint16_t EncodeHalf(DType dtype, double value);
double DecodeHalf(DType dtype, uint16_t bits);

// Converts as `Op::kCast` does.
int64_t FloatToInteger(double value, DType to);
double IntegerToFloat(int64_t value, DType from, DType to);
Scalar ScalarOf(DType dtype, double value);

// Whether `value` has the form that graph.h requires of a scalar of `dtype`.
bool Holds(DType dtype, const Scalar& value);

// Equal for two scalars of one dtype just when they are the same value: all NaNs are one value, and
// the zeros are two.
uint64_t ScalarBits(const Scalar& value);
Scalar ScalarFromBits(DType dtype, uint64_t bits);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_NUMBER_H_
