#include "compiler/ops/signature.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "compiler/graph/extent_parser.h"
#include "compiler/graph/spelling.h"

namespace opkiln {
namespace {

using Kind = Token::Kind;

constexpr size_t kMaxParameters = 64;
constexpr size_t kMaxListItems = 256;
constexpr size_t kMaxIdentifierBytes = 200;

constexpr auto kKindNames = std::to_array<std::string_view>(
    {"data", "wide", "index", "condition", "tensor", "int", "float", "number", "bool", "word",
     "dtype", "extent", "ints", "floats", "shape"});

absl::StatusOr<std::string> Item(TokenReader& reader) {
  const std::string sign = reader.Accept("-") ? "-" : "";
  const Token& token = reader.token();
  if ((token.kind != Kind::kName && token.kind != Kind::kLiteral) ||
      token.text.size() > kMaxIdentifierBytes) {
    return reader.Expected("a number or a word");
  }
  return sign + reader.Advance().Name();
}

absl::StatusOr<std::vector<std::string>> Items(TokenReader& reader) {
  OPKILN_RETURN_IF_ERROR(reader.Expect("["));
  std::vector<std::string> items;
  while (!reader.Accept("]")) {
    if (items.size() == kMaxListItems) return reader.Expected("a shorter list");
    OPKILN_ASSIGN_OR_RETURN(items.emplace_back(), Item(reader));
    if (!reader.token().Is("]") && !reader.Accept(",")) return reader.Expected("',' or ']'");
  }
  return items;
}

absl::Status ParseParameterType(TokenReader& reader, Parameter& parameter) {
  if (!reader.token().Is("[")) {
    OPKILN_ASSIGN_OR_RETURN(const Token kind, reader.Take(Kind::kName, "a type"));
    OPKILN_ASSIGN_OR_RETURN(parameter.kind, reader.At(kind, ParseKind(kind.text)));
  }
  if (const Token bracket = reader.token(); bracket.Is("[")) {
    OPKILN_ASSIGN_OR_RETURN(std::vector<std::string> extents, Items(reader));
    OPKILN_ASSIGN_OR_RETURN(parameter.pattern,
                            reader.At(bracket, ParseShape(Literal::List(std::move(extents)))));
  }
  if (reader.AcceptKeyword("in", Kind::kSymbol)) {
    OPKILN_ASSIGN_OR_RETURN(parameter.allowed, Items(reader));
  }
  return absl::OkStatus();
}

absl::StatusOr<Parameter> ParseParameter(TokenReader& reader) {
  Parameter parameter;
  parameter.variadic = reader.Accept("*");
  OPKILN_ASSIGN_OR_RETURN(const Token name, reader.Take(Kind::kName, "a parameter"));
  parameter.name = name.Name();
  parameter.optional = reader.Accept("?");
  if (reader.Accept(":")) OPKILN_RETURN_IF_ERROR(ParseParameterType(reader, parameter));
  if (!reader.Accept("=")) return parameter;
  if (reader.token().Is("[")) {
    OPKILN_ASSIGN_OR_RETURN(std::vector<std::string> items, Items(reader));
    parameter.fallback = Literal::List(std::move(items));
  } else {
    OPKILN_ASSIGN_OR_RETURN(parameter.fallback, Item(reader));
  }
  return parameter;
}

std::string FormatParameter(const Parameter& parameter) {
  std::string text =
      absl::StrCat(parameter.variadic ? "*" : "", parameter.name, parameter.optional ? "?" : "");
  if (parameter.kind != ParameterKind::kData || parameter.pattern) {
    absl::StrAppend(&text, ": ", KindName(parameter.kind),
                    parameter.pattern ? FormatShape(*parameter.pattern) : "");
  }
  if (!parameter.allowed.empty()) {
    absl::StrAppend(&text, " in [", absl::StrJoin(parameter.allowed, ", "), "]");
  }
  if (parameter.fallback) absl::StrAppend(&text, " = ", parameter.fallback->ToString());
  return text;
}

template <typename T>
absl::StatusOr<T> Number(std::string_view item, DType dtype) {
  OPKILN_ASSIGN_OR_RETURN(const Scalar value, ParseScalar(item, dtype));
  return std::get<T>(value);
}

template <typename T>
absl::StatusOr<std::vector<T>> Numbers(const Literal& literal, DType dtype) {
  std::vector<T> numbers;
  for (const std::string& item : literal.items()) {
    OPKILN_ASSIGN_OR_RETURN(numbers.emplace_back(), Number<T>(item, dtype));
  }
  return numbers;
}

template <typename T>
absl::StatusOr<AttributeValue> Held(absl::StatusOr<T> value) {
  if (!value.ok()) return value.status();
  return AttributeValue(std::in_place_type<T>, *std::move(value));
}

absl::StatusOr<AttributeValue> Typed(ParameterKind kind, const Literal& literal) {
  using enum ParameterKind;
  if (literal.shape().size() > (kind >= kInts ? 1 : 0)) {
    return Invalid("expected ", kind >= kInts ? "a flat list" : "one value, not a list");
  }
  switch (kind) {
    case kInt:
      return Held(Number<int64_t>(literal.text(), DType::kI64));
    case kFloat:
      return Held(Number<double>(literal.text(), DType::kF64));
    case kNumber:
      OPKILN_RETURN_IF_ERROR(ParseScalar(literal.text(), DType::kF64).status());
      return AttributeValue(literal.text());
    case kBool: {
      OPKILN_ASSIGN_OR_RETURN(const int64_t truth, Number<int64_t>(literal.text(), DType::kBool));
      return AttributeValue(truth != 0);
    }
    case kDType:
      return Held(ParseDType(literal.text()));
    case kExtent:
      return Held(ParseExtent(literal.text()));
    case kInts:
      return Held(Numbers<int64_t>(literal, DType::kI64));
    case kFloats:
      return Held(Numbers<double>(literal, DType::kF64));
    case kShape:
      return Held(ParseShape(literal));
    case kWord:
      return AttributeValue(absl::AsciiStrToLower(literal.text()));
    case kData:
    case kWide:
    case kIndex:
    case kCondition:
    case kTensor:
      break;
  }
  return Invalid("an operand cannot have a default or be given as an attribute");
}

absl::Status CheckName(std::string_view name, absl::flat_hash_set<std::string>& taken) {
  if (!IsPlainName(name) || name.size() > kMaxIdentifierBytes) {
    return Invalid(Quoted(name), " must be a plain name of at most ", kMaxIdentifierBytes,
                   " bytes");
  }
  if (taken.insert(absl::AsciiStrToLower(name)).second) return absl::OkStatus();
  return Invalid(Quoted(name), " is declared twice");
}

// Messages show a signature as it is.
absl::Status CheckItems(std::span<const std::string> items) {
  if (items.size() > kMaxListItems) {
    return Invalid("a list of ", items.size(), " values is over the limit of ", kMaxListItems);
  }
  for (const std::string& item : items) {
    if (item.size() > kMaxIdentifierBytes || !std::ranges::all_of(item, absl::ascii_isprint)) {
      return Invalid(Quoted(item), " must be at most ", kMaxIdentifierBytes, " bytes of ASCII");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckParameter(const Parameter& parameter) {
  OPKILN_RETURN_IF_ERROR(CheckItems(parameter.allowed));
  if (parameter.fallback) OPKILN_RETURN_IF_ERROR(CheckItems(parameter.fallback->items()));
  if (parameter.variadic && (!parameter.is_operand() || !parameter.is_required())) {
    return Invalid("only a required operand can be variadic");
  }
  if (parameter.is_operand()) {
    if (!parameter.allowed.empty()) return Invalid("only an attribute has allowed values");
    if (!parameter.fallback) return absl::OkStatus();
    return Typed(ParameterKind::kFloats, *parameter.fallback).status();
  }
  if (parameter.pattern) return Invalid("only an operand has a shape");
  for (const std::string& item : parameter.allowed) {
    OPKILN_RETURN_IF_ERROR(Typed(parameter.kind, item).status());
  }
  return parameter.fallback ? ReadAttribute(parameter, *parameter.fallback).status()
                            : absl::OkStatus();
}

}  // namespace

std::string_view KindName(ParameterKind kind) { return kKindNames.at(static_cast<size_t>(kind)); }

absl::StatusOr<ParameterKind> ParseKind(std::string_view name) {
  for (size_t i = 0; i < kKindNames.size(); ++i) {
    if (absl::EqualsIgnoreCase(name, kKindNames[i])) return static_cast<ParameterKind>(i);
  }
  return Invalid("unknown type ", Quoted(name), "; the types are ",
                 absl::StrJoin(kKindNames, ", "));
}

absl::StatusOr<const Parameter*> Signature::Find(std::string_view parameter) const {
  std::vector<std::string_view> known;
  for (const Parameter& candidate : parameters) {
    if (absl::EqualsIgnoreCase(candidate.name, parameter)) return &candidate;
    if (!candidate.is_operand() || !candidate.is_required()) known.push_back(candidate.name);
  }
  std::string list;
  for (size_t i = 0; i < known.size(); ++i) {
    const std::string_view joint = i + 1 == known.size() ? " and " : ", ";
    absl::StrAppend(&list, i == 0 ? "; it has " : joint, known[i]);
  }
  return Invalid(name, " has no attribute ", Quoted(parameter), list);
}

absl::StatusOr<Signature> ParseSignature(TokenReader& reader) {
  OPKILN_ASSIGN_OR_RETURN(const Token name, reader.Take(Kind::kName, "an operator's name"));
  Signature signature = {.name = name.Name()};
  OPKILN_RETURN_IF_ERROR(reader.Expect("("));
  while (!reader.Accept(")")) {
    if (signature.parameters.size() == kMaxParameters) return reader.Expected("fewer parameters");
    OPKILN_ASSIGN_OR_RETURN(signature.parameters.emplace_back(), ParseParameter(reader));
    if (!reader.token().Is(")") && !reader.Accept(",")) return reader.Expected("',' or ')'");
  }
  if (!reader.Accept("-")) return signature;
  OPKILN_RETURN_IF_ERROR(reader.Expect(">"));
  signature.results.clear();
  signature.variadic_results = reader.Accept("*");
  do {
    OPKILN_ASSIGN_OR_RETURN(const Token result, reader.Take(Kind::kName, "a result's name"));
    signature.results.push_back(result.Name());
  } while (signature.results.size() < kMaxParameters && reader.Accept(","));
  return signature;
}

std::string FormatSignature(const Signature& signature) {
  std::vector<std::string> parameters;
  for (const Parameter& parameter : signature.parameters) {
    parameters.push_back(FormatParameter(parameter));
  }
  std::string text = absl::StrCat(signature.name, "(", absl::StrJoin(parameters, ", "), ")");
  if (signature.results.size() > 1 || signature.variadic_results) {
    absl::StrAppend(&text, " -> ", signature.variadic_results ? "*" : "",
                    absl::StrJoin(signature.results, ", "));
  }
  return text;
}

absl::Status CheckSignature(const Signature& signature) {
  if (signature.parameters.size() > kMaxParameters || signature.results.empty() ||
      signature.results.size() > kMaxParameters) {
    return Invalid("an operator has at most ", kMaxParameters, " parameters, and 1 to ",
                   kMaxParameters, " results");
  }
  absl::flat_hash_set<std::string> taken;
  OPKILN_RETURN_IF_ERROR(CheckName(signature.name, taken));
  taken.clear();
  bool after_variadic = false;
  for (const Parameter& parameter : signature.parameters) {
    OPKILN_RETURN_IF_ERROR(CheckName(parameter.name, taken));
    OPKILN_RETURN_IF_ERROR(Within(parameter.name, CheckParameter(parameter)));
    if (after_variadic && parameter.is_operand()) {
      return Invalid("the operand ", Quoted(parameter.name), " follows a variadic one");
    }
    after_variadic |= parameter.variadic;
  }
  for (const std::string& result : signature.results) {
    OPKILN_RETURN_IF_ERROR(CheckName(result, taken));
  }
  return absl::OkStatus();
}

absl::StatusOr<AttributeValue> ReadAttribute(const Parameter& parameter, const Literal& literal) {
  OPKILN_ASSIGN_OR_RETURN(AttributeValue value, Typed(parameter.kind, literal));
  const auto is_value = [&](const std::string& item) {
    const absl::StatusOr<AttributeValue> allowed = Typed(parameter.kind, item);
    return allowed.ok() && *allowed == value;
  };
  if (parameter.allowed.empty() || std::ranges::any_of(parameter.allowed, is_value)) return value;
  return Invalid(Quoted(literal.ToString()), " is not one of ",
                 absl::StrJoin(parameter.allowed, ", "));
}

}  // namespace opkiln
