#include "compiler/graph/number.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace opkiln {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr int kDoubleFractionBits = 52;
constexpr int kDoubleBias = 1023;
constexpr uint16_t kHalfSign = 0x8000;

struct HalfFormat {
  int fraction_bits;
  int bias;

  int infinity() const { return (2 * bias + 1) << fraction_bits; }
};

HalfFormat FormatOf(DType dtype) {
  return dtype == DType::kF16 ? HalfFormat{10, 15} : HalfFormat{7, 127};
}

double PowerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + kDoubleBias)
                               << kDoubleFractionBits);
}

}  // namespace

uint16_t EncodeHalf(DType dtype, double value) {
  const HalfFormat format = FormatOf(dtype);
  if (std::isnan(value)) return format.infinity() | 1 << (format.fraction_bits - 1);
  const int sign = std::signbit(value) ? kHalfSign : 0;
  const double magnitude = std::abs(value);
  const int exponent = std::max(
      static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> kDoubleFractionBits) - kDoubleBias,
      1 - format.bias);
  if (exponent > format.bias) return sign | format.infinity();
  // Adding 2^52 rounds to a whole number of steps. A carry out of the fraction lands in the
  // exponent, which is right for subnormals and for overflow too.
  const double steps = magnitude * PowerOfTwo(format.fraction_bits - exponent) + 0x1p52 - 0x1p52;
  return sign | (((exponent + format.bias - 1) << format.fraction_bits) + static_cast<int>(steps));
}

double DecodeHalf(DType dtype, uint16_t bits) {
  const HalfFormat format = FormatOf(dtype);
  const int magnitude = bits & ~kHalfSign;
  if (magnitude > format.infinity()) return kNan;
  const int field = std::max(magnitude >> format.fraction_bits, 1);
  const int steps = magnitude - ((field - 1) << format.fraction_bits);
  const double value = magnitude == format.infinity()
                           ? kInfinity
                           : steps * PowerOfTwo(field - format.bias - format.fraction_bits);
  return std::copysign(value, 0.5 - (bits & kHalfSign));
}

double RoundTo(DType dtype, double value) {
  if (IsHalf(dtype)) return DecodeHalf(dtype, EncodeHalf(dtype, value));
  return dtype == DType::kF32 ? static_cast<float>(value) : value;
}

int64_t FloatToInteger(double value, DType to) {
  if (to == DType::kBool) return value != 0 ? 1 : 0;
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(LowestInteger(to))) return LowestInteger(to);
  if (value >= static_cast<double>(static_cast<uint64_t>(HighestInteger(to)))) {
    return HighestInteger(to);
  }
  return IsSigned(to) ? static_cast<int64_t>(value)
                      : static_cast<int64_t>(static_cast<uint64_t>(value));
}

double IntegerToFloat(int64_t value, DType from, DType to) {
  const bool negative = IsSigned(from) && value < 0;
  uint64_t magnitude = negative ? -static_cast<uint64_t>(value) : static_cast<uint64_t>(value);
  if (to != DType::kF64 && magnitude >> 53 != 0) {
    // Folds the bits that a double would round away into a sticky one, so as to round only once.
    constexpr uint64_t kLost = 0x7ff;
    magnitude = (magnitude | ((magnitude & kLost) + kLost)) & ~kLost;
  }
  const double rounded = RoundTo(to, static_cast<double>(magnitude));
  return negative ? -rounded : rounded;
}

Scalar ScalarOf(DType dtype, double value) {
  if (IsFloat(dtype)) return RoundTo(dtype, value);
  return FloatToInteger(value, dtype);
}

bool Holds(DType dtype, const Scalar& value) {
  if (const double* real = std::get_if<double>(&value)) {
    return IsFloat(dtype) && (std::isnan(*real) || RoundTo(dtype, *real) == *real);
  }
  const int64_t integer = std::get<int64_t>(value);
  if (dtype == DType::kBool) return integer == 0 || integer == 1;
  return IsInteger(dtype) && WrapTo(dtype, integer) == integer;
}

uint64_t ScalarBits(const Scalar& value) {
  if (const double* real = std::get_if<double>(&value)) {
    return std::bit_cast<uint64_t>(std::isnan(*real) ? kNan : *real);
  }
  return std::get<int64_t>(value);
}

Scalar ScalarFromBits(DType dtype, uint64_t bits) {
  return IsFloat(dtype) ? Scalar(std::bit_cast<double>(bits)) : Scalar(static_cast<int64_t>(bits));
}

}  // namespace opkiln
