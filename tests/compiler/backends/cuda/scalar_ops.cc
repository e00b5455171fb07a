#include "tests/compiler/backends/cuda/scalar_ops.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/log/log.h"

namespace opkiln::testing {
namespace {

int64_t Signed(DType dtype, uint64_t bits) {
  const int spare = 64 - 8 * ByteWidth(dtype);
  return static_cast<int64_t>(bits << spare) >> spare;
}

float F32(uint64_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }

double Widen(DType dtype, uint64_t bits) {
  if (dtype == DType::kF16) return std::bit_cast<_Float16>(static_cast<uint16_t>(bits));
  if (dtype == DType::kBF16) return F32(bits << 16);
  return dtype == DType::kF32 ? F32(bits) : std::bit_cast<double>(bits);
}

template <typename T>
uint64_t ToFloat(DType to, T value) {
  if (to == DType::kF64) return std::bit_cast<uint64_t>(static_cast<double>(value));
  const auto single = static_cast<float>(value);
  const auto bits = std::bit_cast<uint32_t>(single);
  if (to == DType::kF16) return std::bit_cast<uint16_t>(static_cast<_Float16>(single));
  if (to == DType::kBF16)
    return std::isnan(single) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  return bits;
}

uint64_t Convert(DType from, DType to, uint64_t bits) {
  if (!IsFloat(from)) {
    if (!IsFloat(to)) return IsSigned(from) ? Signed(from, bits) : bits;
    return IsSigned(from) ? ToFloat(to, Signed(from, bits)) : ToFloat(to, bits);
  }
  const double value = Widen(from, bits);
  if (IsFloat(to)) return ToFloat(to, value);
  if (!(value >= -0x1p63 && value < 0x1p64)) return 0;  // Such a result is never selected.
  return value < 0 ? static_cast<int64_t>(value) : static_cast<uint64_t>(value);
}

template <typename T, typename Bits>
uint64_t FloatOp(ScalarOp op, uint64_t a_bits, uint64_t b_bits, uint64_t c_bits) {
  const auto number = [](uint64_t bits) { return std::bit_cast<T>(static_cast<Bits>(bits)); };
  const auto bits = [](T value) { return std::bit_cast<Bits>(value); };
  const T a = number(a_bits);
  const T b = number(b_bits);
  switch (op) {
    case ScalarOp::kAdd:
      return bits(a + b);
    case ScalarOp::kSub:
      return bits(a - b);
    case ScalarOp::kMul:
      return bits(a * b);
    case ScalarOp::kDiv:
    case ScalarOp::kDivBounded:
      return bits(a / b);
    case ScalarOp::kFma:
      return bits(std::fma(a, b, number(c_bits)));
    case ScalarOp::kNeg:
      return bits(-a);
    case ScalarOp::kAbs:
      return bits(std::abs(a));
    case ScalarOp::kSqrt:
      return bits(std::sqrt(a));
    case ScalarOp::kRoundEven:
      return bits(std::nearbyint(a));
    case ScalarOp::kFloor:
      return bits(std::floor(a));
    case ScalarOp::kCeil:
      return bits(std::ceil(a));
    case ScalarOp::kTrunc:
      return bits(std::trunc(a));
    case ScalarOp::kMax:
    case ScalarOp::kGreatest:
      return bits(std::isnan(a) || a > b ? a : b);
    case ScalarOp::kMin:
    case ScalarOp::kLeast:
      return bits(std::isnan(a) || a < b ? a : b);
    case ScalarOp::kEqual:
      return a == b;
    case ScalarOp::kNotEqual:
      return a != b;
    case ScalarOp::kLess:
      return a < b;
    case ScalarOp::kLessEqual:
      return a <= b;
    default:
      LOG(FATAL) << "floats have no " << ScalarOpName(op);
  }
}

// The operands are extended to 64 bits, and the caller truncates the result.
template <typename T>
uint64_t IntegerOp(ScalarOp op, T a, T b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  switch (op) {
    case ScalarOp::kAdd:
      return x + y;
    case ScalarOp::kSub:
      return x - y;
    case ScalarOp::kMul:
      return x * y;
    case ScalarOp::kDiv:
      return a / b;
    case ScalarOp::kRem:
      return a % b;
    case ScalarOp::kNeg:
      return -x;
    case ScalarOp::kAbs:
      return a > 0 ? x : -x;
    case ScalarOp::kMax:
    case ScalarOp::kGreatest:
      return std::max(a, b);
    case ScalarOp::kMin:
    case ScalarOp::kLeast:
      return std::min(a, b);
    case ScalarOp::kAnd:
      return x & y;
    case ScalarOp::kOr:
      return x | y;
    case ScalarOp::kXor:
      return x ^ y;
    case ScalarOp::kShiftLeft:
      return x << y;
    case ScalarOp::kShiftRight:
      return a >> y;
    case ScalarOp::kEqual:
      return a == b;
    case ScalarOp::kNotEqual:
      return a != b;
    case ScalarOp::kLess:
      return a < b;
    case ScalarOp::kLessEqual:
      return a <= b;
    default:
      LOG(FATAL) << "integers have no " << ScalarOpName(op);
  }
}

}  // namespace

void ApplyScalarOp(ScalarOp op, DType from, DType to, const uint64_t* a, const uint64_t* b,
                   const uint64_t* c, std::span<uint64_t> results) {
  const uint64_t mask = IntegerBits(to, -1);
  const auto each = [&](auto compute) {
    for (size_t i = 0; i < results.size(); ++i) results[i] = compute(i) & mask;
  };
  if (op == ScalarOp::kSelect) {
    each([&](size_t i) { return a[i] != 0 ? b[i] : c[i]; });
  } else if (op == ScalarOp::kBitcast) {
    each([&](size_t i) { return a[i]; });
  } else if (op == ScalarOp::kConvert) {
    each([&](size_t i) { return Convert(from, to, a[i]); });
  } else if (from == DType::kF32) {
    each([&](size_t i) { return FloatOp<float, uint32_t>(op, a[i], b[i], c[i]); });
  } else if (from == DType::kF64) {
    each([&](size_t i) { return FloatOp<double, uint64_t>(op, a[i], b[i], c[i]); });
  } else if (IsSigned(from)) {
    each([&](size_t i) { return IntegerOp(op, Signed(from, a[i]), Signed(from, b[i])); });
  } else {
    each([&](size_t i) { return IntegerOp(op, a[i], b[i]); });
  }
}

}  // namespace opkiln::testing
