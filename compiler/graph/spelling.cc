#include "compiler/graph/spelling.h"

#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "absl/numeric/int128.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "compiler/graph/number.h"
#include "utf8_validity.h"

namespace opkiln {
namespace {

constexpr std::array<std::string_view, kDTypes.size()> kLongDTypeNames = {
    "bool",   "int8",   "int16",   "int32",    "int64",   "uint8",  "uint16",
    "uint32", "uint64", "float16", "bfloat16", "float32", "float64"};

template <typename... Format>
std::string Digits(double value, Format... format) {
  std::array<char, 32> buffer;
  return {buffer.data(),
          std::to_chars(buffer.data(), buffer.data() + buffer.size(), value, format...).ptr};
}

// A whole number up to 2^24 keeps all its digits: the f16 65504 is not written as 65500.
std::string FormatFloat(double value, DType dtype) {
  if (std::isnan(value)) return "nan";
  if (dtype == DType::kF64) return Digits(value);
  for (int precision = 1; precision <= std::numeric_limits<float>::max_digits10; ++precision) {
    double shorter = 0;
    if (absl::SimpleAtod(Digits(value, std::chars_format::general, precision), &shorter) &&
        RoundTo(dtype, shorter) == value &&
        (shorter == value || std::trunc(value) != value || std::abs(value) > 0x1p24)) {
      return Digits(shorter);
    }
  }
  return Digits(value);
}

absl::StatusOr<double> ParseDouble(std::string_view text) {
  absl::ConsumePrefix(&text, "+");
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::result_out_of_range) return Invalid(Quoted(text), " is out of range");
  if (error != std::errc() || end != text.data() + text.size()) {
    return Invalid(Quoted(text), " is not a number");
  }
  return value;
}

absl::StatusOr<Scalar> ParseInteger(std::string_view text, DType dtype) {
  absl::int128 value = 0;
  if (!absl::SimpleAtoi(text, &value)) {
    const absl::StatusOr<double> real = ParseDouble(text);
    if (!real.ok()) return real.status();
    if (std::trunc(*real) != *real || std::abs(*real) >= 0x1p53) {
      return Invalid(Quoted(text), " is not a value of ", DTypeName(dtype));
    }
    value = static_cast<int64_t>(*real);
  }
  if (value < LowestInteger(dtype) || value > static_cast<uint64_t>(HighestInteger(dtype))) {
    return Invalid(Quoted(text), " is out of the range of ", DTypeName(dtype));
  }
  return static_cast<int64_t>(absl::Int128Low64(value));
}

}  // namespace

std::string FormatShape(const Shape& shape) {
  constexpr size_t kShown = 16;  // A refused shape may be of any length.
  if (shape.size() <= kShown) return absl::StrCat("[", absl::StrJoin(shape, ", "), "]");
  return absl::StrCat("[", absl::StrJoin(std::span(shape).first(kShown), ", "), ", ...]");
}

std::string FormatType(const TensorType& type) {
  return absl::StrCat(DTypeName(type.dtype), FormatShape(type.shape));
}

std::string FormatScalar(const Scalar& value, DType dtype) {
  if (const double* real = std::get_if<double>(&value)) return FormatFloat(*real, dtype);
  const int64_t integer = std::get<int64_t>(value);
  if (dtype == DType::kBool) return integer != 0 ? "true" : "false";
  return IsUnsigned(dtype) ? absl::StrCat(static_cast<uint64_t>(integer)) : absl::StrCat(integer);
}

absl::StatusOr<DType> ParseDType(std::string_view name) {
  for (const DTypeInfo& info : kDTypes) {
    if (absl::EqualsIgnoreCase(name, info.name) ||
        absl::EqualsIgnoreCase(name, kLongDTypeNames[static_cast<size_t>(info.dtype)])) {
      return info.dtype;
    }
  }
  const auto append_name = [](std::string* out, const DTypeInfo& info) { out->append(info.name); };
  return Invalid("unsupported dtype ", Quoted(name), "; the dtypes are ",
                 absl::StrJoin(kDTypes, ", ", append_name));
}

absl::StatusOr<Scalar> ParseScalar(std::string_view text, DType dtype) {
  if (absl::EqualsIgnoreCase(text, "true")) text = "1";
  if (absl::EqualsIgnoreCase(text, "false")) text = "0";
  if (!IsFloat(dtype)) return ParseInteger(text, dtype);

  const absl::StatusOr<double> value = ParseDouble(text);
  if (!value.ok()) return value.status();
  if (std::isnan(*value)) return std::numeric_limits<double>::quiet_NaN();
  const double rounded = RoundTo(dtype, *value);
  if (rounded != *value && (rounded == 0 || std::isinf(rounded))) {
    return Invalid(Quoted(text), " would round to ", Digits(rounded), " in ", DTypeName(dtype));
  }
  return rounded;
}

std::string Quoted(std::string_view text) {
  constexpr size_t kShown = 80;
  const bool is_utf8 = utf8_range::IsStructurallyValid(text);
  std::string_view shown = text.substr(0, kShown);
  if (is_utf8) shown = shown.substr(0, utf8_range::SpanStructurallyValid(shown));
  return absl::StrCat("'", is_utf8 ? absl::Utf8SafeCHexEscape(shown) : absl::CHexEscape(shown),
                      text.size() > kShown ? "...'" : "'");
}

absl::Status Within(std::string_view where, const absl::Status& status) {
  if (status.ok()) return status;
  return absl::Status(status.code(), absl::StrCat(where, ": ", status.message()));
}

}  // namespace opkiln
