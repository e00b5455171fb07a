// Iota-based random numbers. Element i depends on the seed and on offset + i alone.

#include <array>
#include <cmath>
#include <numbers>

#include "compiler/ops/families.h"

namespace opkiln::ops {
namespace {

using enum DTypeClass;

Value Bits(const Call& c) {
  const Value position(c.builder(), c.builder().Iota(c.CheckedShape("shape")));
  const auto word = [](Value x) { return Cast(x, DType::kU64); };
  return Binary(Op::kPhilox, word(c.Single("seed")), word(position) + word(c.Single("offset")));
}

// `count` bits, from bit `top` - 1 down, as a fraction in [0, 1) that `dtype` holds exactly.
Value Fraction(Value bits, int top, int count, DType dtype) {
  const Value field = BitAnd(bits >> (top - count), (int64_t{1} << count) - 1);
  return Cast(Cast(field, count < 32 ? DType::kI32 : DType::kI64), dtype) * std::ldexp(1.0, -count);
}

Results RandomBits(const Call& c) { return Cast(Bits(c), c.Get<DType>("dtype")); }

Results Uniform(const Call& c) {
  const auto dtype = c.Get<DType>("dtype");
  if (dtype == DType::kF64) return Fraction(Bits(c), 64, 53, dtype);
  const int half_bits = dtype == DType::kF16 ? 11 : 8;
  return Cast(Fraction(Bits(c), 64, IsHalf(dtype) ? half_bits : 24, DType::kF32), dtype);
}

// Box and Muller's transform of the two words.
Results Normal(const Call& c) {
  const auto dtype = c.Get<DType>("dtype");
  const DType wide = dtype == DType::kF64 ? dtype : DType::kF32;
  const int count = dtype == DType::kF64 ? 32 : 24;
  const Value bits = Bits(c);
  const Value radius = Sqrt(-2 * Log(1 - Fraction(bits, 64, count, wide)));
  const Value angle = 2 * std::numbers::pi * Fraction(bits, 32, count, wide);
  return Cast(radius * Unary(Op::kCos, angle), dtype);
}

constexpr auto kRandomRows = std::to_array<Row>({
    {"random_bits(seed: index, shape: shape, dtype: dtype in [u8, u16, u32, u64] = u32, "
     "offset: index = 0)",
     kAny, RandomBits, "The low bits of `philox(seed, offset + row-major position)`.",
     "input seed: u64; output y = random_bits(seed, [2, 3])"},
    {"random_uniform(seed: index, shape: shape, dtype: dtype in [f16, bf16, f32, f64] = f32, "
     "offset: index = 0)",
     kAny, Uniform, "In [0, 1): the highest of those 64 bits, as many as the dtype's precision.",
     "input seed, step: i64; output y = random_uniform(seed, [2, 3], offset=step * 6)"},
    {"random_normal(seed: index, shape: shape, dtype: dtype in [f16, bf16, f32, f64] = f32, "
     "offset: index = 0)",
     kAny, Normal,
     "`sqrt(-2 ln(1 - u)) * cos(2 pi v)`, where u and v are the top 24 bits (for f64, all 32) of "
     "the high and the low word, as fractions.",
     "input seed: u64; output y = random_normal(seed, [2, 3])"},
});

}  // namespace

std::span<const Row> RandomRows() { return kRandomRows; }

}  // namespace opkiln::ops
