// What an operator takes and gives.

#ifndef OPKILN_COMPILER_OPS_SIGNATURE_H_
#define OPKILN_COMPILER_OPS_SIGNATURE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/token_reader.h"
#include "compiler/ops/literal.h"

namespace opkiln {

enum class ParameterKind : uint8_t {
  // Operands.
  kData,  // All of these share one dtype, which literals take.
  kWide,  // The data's dtype, or f32 beside f16 and bf16.
  kIndex,
  kCondition,
  kTensor,  // A dtype of its own.
  // Attributes.
  kInt,
  kFloat,
  kNumber,  // Kept as it is spelt, until the expansion knows its dtype.
  kBool,
  kWord,
  kDType,
  kExtent,
  kInts,
  kFloats,
  kShape,
};

std::string_view KindName(ParameterKind kind);
absl::StatusOr<ParameterKind> ParseKind(std::string_view name);

struct Parameter {
  std::string name;
  ParameterKind kind = ParameterKind::kData;
  bool optional = false;  // May be left out, and then has no value.
  bool variadic = false;  // One or more operands. No operand follows it.
  std::optional<Literal> fallback;
  std::vector<std::string> allowed;  // Of an attribute. None means any value.
  // Of a custom operator's operand: numbers that must match, and names that the body can use.
  std::optional<Shape> pattern;

  bool is_operand() const { return kind <= ParameterKind::kTensor; }
  bool is_required() const { return !optional && !fallback; }
};

struct Signature {
  std::string name;
  std::vector<Parameter> parameters;
  std::vector<std::string> results = {"y"};
  bool variadic_results = false;

  // Ignores case. The error lists the attributes there are.
  absl::StatusOr<const Parameter*> Find(std::string_view parameter) const;
};

// Library rows and custom operators are declared alike:
//
//   pad(x, before: ints, axes?: ints, mode: word in [constant, edge] = constant) -> y
//   split(x: data[n, 4], count: int) -> *parts
absl::StatusOr<Signature> ParseSignature(TokenReader& reader);
std::string FormatSignature(const Signature& signature);

// Names are plain and distinct, and defaults and allowed values have their parameters' types.
absl::Status CheckSignature(const Signature& signature);

// By kind: int, float, number or word, bool, dtype, extent, ints, floats, shape.
using AttributeValue = std::variant<int64_t, double, std::string, bool, DType, Extent,
                                    std::vector<int64_t>, std::vector<double>, Shape>;

// Checks `literal` against an attribute's type and allowed values. One item may stand for a list.
absl::StatusOr<AttributeValue> ReadAttribute(const Parameter& parameter, const Literal& literal);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_OPS_SIGNATURE_H_
