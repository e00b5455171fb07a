#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <type_traits>

#include "client/runtime/ascend/units.h"

namespace opkiln::runtime::ascend {
namespace {

using abi::tile::Opcode;
using abi::tile::Operator;
using abi::tile::Rounding;
using Views = std::span<const View>;

struct BFloat16 {
  uint16_t bits;

  explicit BFloat16(float value) {
    const auto all = std::bit_cast<uint32_t>(value);
    bits = std::isnan(value) ? 0x7fc0 : (all + 0x7fff + (all >> 16 & 1)) >> 16;
  }
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

// Calls `visit` with the type that holds an element.
void WithType(DType dtype, auto visit) {
  // clang-format off
  switch (dtype) {
    case DType::kF32: return visit(std::type_identity<float>());
    case DType::kF16: return visit(std::type_identity<_Float16>());
    case DType::kBF16: return visit(std::type_identity<BFloat16>());
    case DType::kI8: return visit(std::type_identity<int8_t>());
    case DType::kU8: return visit(std::type_identity<uint8_t>());
    case DType::kI16: return visit(std::type_identity<int16_t>());
    case DType::kI32: return visit(std::type_identity<int32_t>());
    default: return visit(std::type_identity<int64_t>());
  }
  // clang-format on
}

// Sets each element of the result to `value_at(row, column)`.
template <typename T>
void Generate(const View& result, auto value_at) {
  for (int64_t row = 0; row < result.rows; ++row) {
    T* const elements = result.Row<T>(row);
    for (int64_t column = 0, end = result.columns; column < end; ++column)
      elements[column] = value_at(row, column);
  }
}

// As above, from the elements of the first and the last operand.
template <typename T, typename Out = T>
void Map(Views views, auto function) {
  for (int64_t row = 0; row < views[0].rows; ++row) {
    Out* const results = views[0].Row<Out>(row);
    const T* const a = views[1].Row<T>(row);
    const T* const b = views.back().Row<T>(row);
    for (int64_t i = 0, end = views[0].columns; i < end; ++i) results[i] = function(a[i], b[i]);
  }
}

template <typename To, typename From>
To Converted(From value, Rounding rounding) {
  if constexpr (std::is_integral_v<To> && std::is_integral_v<From>) {
    return static_cast<To>(value);
  } else if constexpr (std::is_integral_v<To>) {
    const auto x = static_cast<float>(value);
    const float whole = rounding == Rounding::kFloor   ? std::floor(x)
                        : rounding == Rounding::kCeil  ? std::ceil(x)
                        : rounding == Rounding::kTrunc ? std::trunc(x)
                                                       : std::nearbyint(x);
    using Limits = std::numeric_limits<To>;
    if (whole >= static_cast<float>(Limits::max())) return Limits::max();
    if (whole <= static_cast<float>(Limits::min())) return Limits::min();
    return std::isnan(whole) ? 0 : static_cast<To>(whole);
  } else {
    return static_cast<To>(static_cast<float>(value));
  }
}

void Convert(Views views, Rounding rounding) {
  WithType(views[0].dtype(), [&]<typename To>(std::type_identity<To>) {
    WithType(views[1].dtype(), [&]<typename From>(std::type_identity<From>) {
      Map<From, To>(views, [=](From x, From /*same*/) { return Converted<To>(x, rounding); });
    });
  });
}

// Calls `visit` with the function of two elements that an instruction applies.
template <typename T>
void WithFunction(Opcode opcode, auto visit) {
  using enum Opcode;
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint32_t, T>;
  // clang-format off
  switch (opcode) {
    case kAdd: case kAddScalar: case kRowSum: case kColumnSum:
      return visit(std::plus<Wrapping>());
    case kSubtract:
      return visit(std::minus<Wrapping>());
    case kMultiply: case kMultiplyScalar: case kRowProduct: case kColumnProduct:
      return visit(std::multiplies<Wrapping>());
    case kMax: case kMaxScalar: case kRowMax: case kColumnMax:
      return visit([](T a, T b) { return std::isnan(a) || a > b ? a : b; });
    default:
      return visit([](T a, T b) { return std::isnan(a) || a < b ? a : b; });
  }
  // clang-format on
}

template <typename T>
T Pairwise(const T* first, int64_t count, int64_t stride, auto function) {
  if (count == 1) return *first;
  if (count == 2) return function(first[0], first[stride]);
  const int64_t half = count / 2;
  return function(Pairwise(first, half, stride, function),
                  Pairwise(first + half * stride, count - half, stride, function));
}

template <typename T>
void Compare(Views views, Operator op, const T* scalar) {
  const View& a = views[1];
  Generate<uint8_t>(views[0], [&](int64_t row, int64_t byte) {
    uint8_t bits = 0;
    for (int64_t i = 8 * byte; i < std::min(8 * byte + 8, a.columns); ++i) {
      const T x = a.Row<T>(row)[i];
      const T y = scalar != nullptr ? *scalar : views[2].Row<T>(row)[i];
      const bool holds = op == Operator::kEqual      ? x == y
                         : op == Operator::kNotEqual ? x != y
                         : op == Operator::kLess     ? x < y
                                                     : x <= y;
      bits |= static_cast<int>(holds) << (i % 8);
    }
    return bits;
  });
}

template <typename T>
void RunArithmetic(Opcode opcode, Views views, std::span<const int64_t> numbers) {
  const View& a = views[1];
  const T scalar = std::bit_cast<T>(static_cast<uint32_t>(numbers.empty() ? 0 : numbers.back()));
  if (opcode == Opcode::kCompare || opcode == Opcode::kCompareScalar) {
    return Compare(views, static_cast<Operator>(numbers[0]),
                   opcode == Opcode::kCompare ? nullptr : &scalar);
  }
  WithFunction<T>(opcode, [&](auto function) {
    if (opcode >= Opcode::kColumnSum) {
      Generate<T>(views[0], [&](int64_t /*row*/, int64_t column) {
        return Pairwise(a.Row<T>(0) + column, a.rows, a.tile->columns, function);
      });
    } else if (opcode >= Opcode::kRowSum) {
      Generate<T>(views[0], [&](int64_t row, int64_t /*column*/) {
        return Pairwise(a.Row<T>(row), a.columns, 1, function);
      });
    } else if (numbers.empty()) {
      Map<T>(views, function);
    } else {
      Map<T>(views, [=](T x, T /*same*/) { return function(x, scalar); });
    }
  });
}

// The instructions that only move elements. T is any type of their width.
template <typename T>
Fault Rearrange(Opcode opcode, Views views, std::span<const int64_t> numbers) {
  const auto at = [&](size_t position, int64_t row, int64_t column) {
    return views[position].Row<T>(row)[column];
  };
  const auto generate = [&](auto value_at) { Generate<T>(views[0], value_at); };
  bool strays = false;
  // clang-format off
  switch (opcode) {
    case Opcode::kFill: generate([&](int64_t, int64_t) { return numbers[0]; }); break;
    case Opcode::kMove: generate([&](int64_t r, int64_t c) { return at(1, r, c); }); break;
    case Opcode::kRowExpand: generate([&](int64_t r, int64_t) { return at(1, r, 0); }); break;
    case Opcode::kColumnExpand: generate([&](int64_t, int64_t c) { return at(1, 0, c); }); break;
    case Opcode::kTranspose: generate([&](int64_t r, int64_t c) { return at(1, c, r); }); break;
    // clang-format on
    case Opcode::kSelect:
      generate([&](int64_t r, int64_t c) {
        return at((views[1].Row<uint8_t>(r)[c / 8] >> (c % 8) & 1) != 0 ? 2 : 3, r, c);
      });
      break;
    default:
      generate([&](int64_t r, int64_t c) {
        const uint32_t position = views[2].Row<uint32_t>(r)[c];
        const uint32_t pitch = views[1].tile->columns;
        strays |= position / pitch >= views[1].rows || position % pitch >= views[1].columns;
        return strays ? T{0} : at(1, 0, position);
      });
  }
  return strays ? Fault("a read of unwritten data: a position outside the valid part") : Fault();
}

template <typename T>
void Shift(Opcode opcode, Views views, int64_t amount) {
  const bool is_left = opcode == Opcode::kShiftLeft;
  Map<T>(views, [=](T x, T /*same*/) { return is_left ? x << amount : x >> amount; });
}

}  // namespace

Fault RunVector(Opcode opcode, Views views, std::span<const int64_t> numbers) {
  using enum Opcode;
  const DType dtype = views[opcode == kCompare || opcode == kCompareScalar ? 1 : 0].dtype();
  // clang-format off
  switch (opcode) {
    case kDivide: Map<float>(views, std::divides()); break;
    case kAbs: Map<float>(views, [](float x, float) { return std::abs(x); }); break;
    case kSqrt: Map<float>(views, [](float x, float) { return std::sqrt(x); }); break;
    case kExp: Map<float>(views, [](float x, float) { return std::exp(x); }); break;
    case kLog: Map<float>(views, [](float x, float) { return std::log(x); }); break;
    case kAnd: Map<uint32_t>(views, std::bit_and()); break;
    case kOr: Map<uint32_t>(views, std::bit_or()); break;
    case kConvert: Convert(views, static_cast<Rounding>(numbers[0])); break;
    case kShiftLeft: case kShiftRight:
      (IsSigned(dtype) ? Shift<int32_t> : Shift<uint32_t>)(opcode, views, numbers[0]);
      break;
    case kFill: case kMove: case kRowExpand: case kColumnExpand: case kTranspose: case kSelect:
    case kGather:
      return (ByteWidth(dtype) == 1   ? Rearrange<uint8_t>
              : ByteWidth(dtype) == 2 ? Rearrange<uint16_t>
                                      : Rearrange<uint32_t>)(opcode, views, numbers);
    default:
      (IsFloat(dtype) ? RunArithmetic<float> : RunArithmetic<int32_t>)(opcode, views, numbers);
  }
  // clang-format on
  return std::nullopt;
}

}  // namespace opkiln::runtime::ascend
