#include "compiler/scalar/scalar_op.h"

#include <array>
#include <bit>
#include <format>
#include <limits>

namespace opkiln {

std::string_view ScalarOpName(ScalarOp op) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"add", "sub",      "mul",   "div",    "rem",     "div_bounded", "fma",  "scale", "neg",
       "abs", "sqrt",     "exp",   "log",    "round",   "floor",       "ceil", "trunc", "max",
       "min", "greatest", "least", "and",    "or",      "xor",         "shl",  "shr",   "eq",
       "ne",  "lt",       "le",    "select", "convert", "bitcast"});
  static_assert(kNames.size() == static_cast<size_t>(ScalarOp::kBitcast) + 1);
  return kNames[static_cast<size_t>(op)];
}

ScalarOp CombiningOp(Combiner combiner) {
  static constexpr std::array kOps = {ScalarOp::kAdd, ScalarOp::kMul, ScalarOp::kGreatest,
                                      ScalarOp::kLeast};
  return kOps[static_cast<size_t>(combiner)];
}

ScalarOp OrderedCombiningOp(Combiner combiner) {
  static constexpr std::array kOps = {ScalarOp::kAdd, ScalarOp::kMul, ScalarOp::kMax,
                                      ScalarOp::kMin};
  return kOps[static_cast<size_t>(combiner)];
}

uint64_t FloatBits(DType dtype, double value) {
  return dtype == DType::kF64 ? std::bit_cast<uint64_t>(value)
                              : std::bit_cast<uint32_t>(static_cast<float>(value));
}

uint64_t IntegerBits(DType dtype, int64_t value) {
  return static_cast<uint64_t>(value) & (~uint64_t{0} >> (64 - 8 * ByteWidth(dtype)));
}

uint64_t IdentityBits(Combiner combiner, DType dtype) {
  const auto which = static_cast<size_t>(combiner);
  if (IsFloat(dtype)) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    // -0, because +0 + -0 is +0.
    return FloatBits(dtype, std::array{-0.0, 1.0, -kInfinity, kInfinity}[which]);
  }
  const uint64_t ones = IntegerBits(dtype, -1);
  const uint64_t highest = IsSigned(dtype) ? ones >> 1 : ones;
  return std::array<uint64_t, 4>{0, 1, ones ^ highest, highest}[which];
}

std::string FormatBits(DType dtype, uint64_t bits) {
  if (dtype == DType::kF64) return std::format("{}", std::bit_cast<double>(bits));
  if (dtype == DType::kF32) {
    return std::format("{}", std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  if (!IsSigned(dtype)) return std::to_string(bits);
  const int spare = 64 - 8 * ByteWidth(dtype);
  return std::to_string(static_cast<int64_t>(bits << spare) >> spare);
}

}  // namespace opkiln
