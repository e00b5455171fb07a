// How types, values and names are written, in the text form and in messages.

#ifndef OPKILN_COMPILER_GRAPH_SPELLING_H_
#define OPKILN_COMPILER_GRAPH_SPELLING_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "compiler/graph/graph.h"

namespace opkiln {

std::string FormatShape(const Shape& shape);     // [2, 3]
std::string FormatType(const TensorType& type);  // f32[2, 3]

// The shortest text that `ParseScalar` reads back as `value`, the same on every machine.
std::string FormatScalar(const Scalar& value, DType dtype);

// Takes "f32" and NumPy's "float32" alike, in any case.
absl::StatusOr<DType> ParseDType(std::string_view name);

// Reads a decimal number, nan, inf, true or false. A float is rounded to `dtype`; a value that
// would wrap, lose a fraction, or round to infinity or to zero is an error.
absl::StatusOr<Scalar> ParseScalar(std::string_view text, DType dtype);

// A user's text, made safe for a message: in quotes, escaped and cut short.
std::string Quoted(std::string_view text);

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// Puts "where: " before an error's message.
absl::Status Within(std::string_view where, const absl::Status& status);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_SPELLING_H_
