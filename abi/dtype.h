// Element types, shared by the compiler and the kernel runtime.

#ifndef OPKILN_ABI_DTYPE_H_
#define OPKILN_ABI_DTYPE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace opkiln {

// The numbers are stored in artifacts: append only. A bool takes one byte, and any non-zero byte
// is true.
enum class DType : uint8_t {
  kBool = 0,
  kI8 = 1,
  kI16 = 2,
  kI32 = 3,
  kI64 = 4,
  kU8 = 5,
  kU16 = 6,
  kU32 = 7,
  kU64 = 8,
  kF16 = 9,
  kBF16 = 10,
  kF32 = 11,
  kF64 = 12,
};

struct DTypeInfo {
  DType dtype;
  std::string_view name;
  int bytes;
};

inline constexpr std::array<DTypeInfo, 13> kDTypes = {{
    {DType::kBool, "bool", 1},
    {DType::kI8, "i8", 1},
    {DType::kI16, "i16", 2},
    {DType::kI32, "i32", 4},
    {DType::kI64, "i64", 8},
    {DType::kU8, "u8", 1},
    {DType::kU16, "u16", 2},
    {DType::kU32, "u32", 4},
    {DType::kU64, "u64", 8},
    {DType::kF16, "f16", 2},
    {DType::kBF16, "bf16", 2},
    {DType::kF32, "f32", 4},
    {DType::kF64, "f64", 8},
}};

constexpr std::string_view DTypeName(DType t) { return kDTypes[static_cast<size_t>(t)].name; }
constexpr int ByteWidth(DType t) { return kDTypes[static_cast<size_t>(t)].bytes; }
constexpr bool IsSigned(DType t) { return t >= DType::kI8 && t <= DType::kI64; }
constexpr bool IsUnsigned(DType t) { return t >= DType::kU8 && t <= DType::kU64; }
constexpr bool IsInteger(DType t) { return IsSigned(t) || IsUnsigned(t); }
constexpr bool IsFloat(DType t) { return t >= DType::kF16 && t <= DType::kF64; }
constexpr bool IsHalf(DType t) { return t == DType::kF16 || t == DType::kBF16; }

}  // namespace opkiln

#endif  // OPKILN_ABI_DTYPE_H_
