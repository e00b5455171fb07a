#include "compiler/graph/expression_parser.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "compiler/graph/extent_parser.h"
#include "compiler/graph/infer.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/spelling.h"

namespace opkiln {
namespace {

using Kind = Token::Kind;

struct Infix {
  std::string_view symbol;
  std::string_view name;  // Of the operator.
  int precedence;
};

constexpr int kSumPrecedence = 2;

constexpr auto kInfixes = std::to_array<Infix>({
    {"==", "equal", 1},
    {"!=", "not_equal", 1},
    {"<", "less", 1},
    {"<=", "less_equal", 1},
    {">", "greater", 1},
    {">=", "greater_equal", 1},
    {"+", "add", kSumPrecedence},
    {"-", "sub", kSumPrecedence},
    {"*", "mul", 3},
    {"/", "div", 3},
    {"//", "floor_div", 3},
});

// Longer than any number needs, and short enough to parse at each use of a named literal.
constexpr size_t kMaxLiteralBytes = 400;

// Null for a tensor or a list.
const std::string* ItemOf(const Operand& operand) {
  const Literal* literal = std::get_if<Literal>(&operand);
  return literal == nullptr || literal->is_list() ? nullptr : &literal->text();
}

bool HasDimension(std::string_view item) {
  if (IsPlainName(item)) return true;
  if (ParseScalar(item, DType::kF64).ok()) return false;
  const absl::StatusOr<Extent> extent = ParseExtent(item);
  return extent.ok() && !extent->is_static();
}

std::string Negated(std::string_view item) {
  return absl::ConsumePrefix(&item, "-") ? std::string(item) : absl::StrCat("-", item);
}

absl::StatusOr<double> ParseReal(std::string_view item) {
  OPKILN_ASSIGN_OR_RETURN(const Scalar value, ParseScalar(item, DType::kF64));
  const double real = std::get<double>(value);
  absl::int128 whole = 0;
  if (std::abs(real) <= 0x1p64 && absl::SimpleAtoi(item, &whole) && whole != absl::int128(real)) {
    return Invalid("arithmetic between literals runs in f64, which cannot hold ", Quoted(item));
  }
  return real;
}

absl::StatusOr<Operand> FoldExtents(std::string_view operation, std::string_view left,
                                    std::string_view right) {
  for (const std::string_view item : {left, right}) {
    if (!ParseScalar(item, DType::kF64).ok() || ParseScalar(item, DType::kI64).ok()) continue;
    return Invalid("extents are whole numbers, but here ", Quoted(left), " meets ", Quoted(right),
                   "; for a value, cast it first, as in f32(batch)");
  }
  OPKILN_ASSIGN_OR_RETURN(const Extent a, ParseExtent(left));
  OPKILN_ASSIGN_OR_RETURN(const Extent b, ParseExtent(right));
  OPKILN_ASSIGN_OR_RETURN(const Extent result, CombineExtents(operation, a, b));
  return Literal(result);
}

// Arithmetic between literals runs in f64 and gives a literal, so that 1 / 3 is rounded once.
absl::StatusOr<Operand> FoldLiterals(std::string_view symbol, std::string_view left,
                                     std::string_view right) {
  if (symbol == "//" || HasDimension(left) || HasDimension(right))
    return FoldExtents(symbol, left, right);
  OPKILN_ASSIGN_OR_RETURN(const double a, ParseReal(left));
  OPKILN_ASSIGN_OR_RETURN(const double b, ParseReal(right));
  const double sum = symbol == "+" ? a + b : a - b;
  const double product = symbol == "*" ? a * b : a / b;
  const double value = symbol == "+" || symbol == "-" ? sum : product;
  std::string item = FormatScalar(value, DType::kF64);
  // Written as a float, an integer that f64 may have rounded is refused as an integer's value.
  if (std::abs(value) >= 0x1p53 && item.find_first_of(".ei") == std::string::npos) item += ".0";
  return Literal(std::move(item));
}

}  // namespace

absl::StatusOr<Operand> ExpressionParser::Expression(int least_precedence) {
  OPKILN_ASSIGN_OR_RETURN(Operand left, Nested());
  while (true) {
    const auto infix = std::ranges::find_if(
        kInfixes, [&](const Infix& i) { return reader_.token().Is(i.symbol); });
    if (infix == kInfixes.end() || infix->precedence < least_precedence) return left;
    const Token symbol = reader_.Advance();
    while (reader_.token().kind == Kind::kEndOfStatement && reader_.token().text.empty()) {
      reader_.Advance();
    }
    OPKILN_ASSIGN_OR_RETURN(const Operand right, Expression(infix->precedence + 1));
    const std::string* a = ItemOf(left);
    const std::string* b = ItemOf(right);
    const bool folds = a != nullptr && b != nullptr && infix->precedence >= kSumPrecedence;
    OPKILN_ASSIGN_OR_RETURN(left, folds
                                      ? reader_.At(symbol, FoldLiterals(infix->symbol, *a, *b))
                                      : Apply(symbol, *FindOperator(infix->name), {{left, right}}));
  }
}

absl::StatusOr<Operand> ExpressionParser::Lookup(const Token& name) {
  const auto entry = scope_.find(name.Name());
  const bool is_defined = entry != scope_.end();
  // In a shape, a tensor's name can only mean a dimension that is called the same.
  if (in_extent_ && !in_body_ && !(is_defined && std::holds_alternative<Literal>(entry->second))) {
    OPKILN_RETURN_IF_ERROR(reader_.At(name, ParseExtent(name.text).status()));
    return Literal(*dimensions_.insert(name.Name()).first);
  }
  if (is_defined) {
    if (const auto* group = std::get_if<std::vector<NodeId>>(&entry->second)) {
      OPKILN_RETURN_IF_ERROR(
          reader_.At(name, request_.CountListBytes(group->size() * sizeof(NodeId))));
    }
    return entry->second;
  }
  if (dimensions_.contains(name.Name())) return Literal(name.Name());
  return reader_.At(name, Invalid(Quoted(name.Name()), " is not defined before this use"));
}

absl::StatusOr<Shape> ExpressionParser::Extents() {
  const Token first = reader_.token();
  // Not a whole expression, which would take in whatever follows the bracket.
  in_extent_ = true;
  absl::StatusOr<Operand> list = Nested();
  in_extent_ = false;
  OPKILN_RETURN_IF_ERROR(list.status());
  const Literal* literal = std::get_if<Literal>(&*list);
  if (literal == nullptr) return reader_.At(first, Invalid("expected a list of extents"));
  return reader_.At(first, ParseShape(*literal));
}

absl::StatusOr<Extent> ExpressionParser::OneExtent() {
  const Token first = reader_.token();
  const bool outer = std::exchange(in_extent_, true);
  const absl::StatusOr<Operand> sum = Expression(kSumPrecedence);
  in_extent_ = outer;
  OPKILN_RETURN_IF_ERROR(sum.status());
  const std::string* item = ItemOf(*sum);
  if (item == nullptr) return reader_.At(first, Invalid("expected an extent"));
  return reader_.At(first, ParseExtent(*item));
}

absl::StatusOr<TensorType> ExpressionParser::Type() {
  TensorType type;
  OPKILN_ASSIGN_OR_RETURN(const Operand word, Word());
  const std::string* name = ItemOf(word);
  OPKILN_ASSIGN_OR_RETURN(type.dtype,
                          reader_.At(reader_.token(), ParseDType(name == nullptr ? "" : *name)));
  if (reader_.token().Is("[")) {
    OPKILN_ASSIGN_OR_RETURN(type.shape, Extents());
  }
  return type;
}

absl::StatusOr<Operand> ExpressionParser::Nested() {
  if (depth_ > kMaxNesting) {
    return reader_.At(reader_.token(),
                      Invalid("nesting is over the limit of ", kMaxNesting, " levels"));
  }
  ++depth_;
  absl::StatusOr<Operand> value = Primary();
  --depth_;
  return value;
}

absl::StatusOr<Operand> ExpressionParser::Primary() {
  const Token first = reader_.token();
  if (reader_.Accept("-")) {
    OPKILN_ASSIGN_OR_RETURN(const Operand value, Nested());
    const std::string* item = ItemOf(value);
    if (item == nullptr) return Apply(first, *FindOperator("neg"), {{value}});
    if (HasDimension(*item)) return reader_.At(first, FoldExtents("-", "0", *item));
    return Literal(Negated(*item));
  }
  if (reader_.Accept("(")) {
    OPKILN_ASSIGN_OR_RETURN(Operand value, Expression());
    OPKILN_RETURN_IF_ERROR(reader_.Expect(")"));
    return value;
  }
  if (reader_.Accept("[")) return List(first);
  if (first.kind == Kind::kLiteral) {
    if (first.text.size() > kMaxLiteralBytes) return reader_.Expected("a shorter number");
    return Literal(std::string(reader_.Advance().text));
  }
  OPKILN_RETURN_IF_ERROR(reader_.Take(Kind::kName, "an expression").status());
  if (!reader_.Accept("(")) return Lookup(first);
  const bool is_extreme =
      absl::EqualsIgnoreCase(first.text, "min") || absl::EqualsIgnoreCase(first.text, "max");
  return is_extreme && in_extent_ ? ExtremeOfExtents(first) : Call(first);
}

absl::StatusOr<Operand> ExpressionParser::ExtremeOfExtents(const Token& name) {
  OPKILN_ASSIGN_OR_RETURN(const Extent a, OneExtent());
  OPKILN_RETURN_IF_ERROR(reader_.Expect(","));
  OPKILN_ASSIGN_OR_RETURN(const Extent b, OneExtent());
  OPKILN_RETURN_IF_ERROR(reader_.Expect(")"));
  OPKILN_ASSIGN_OR_RETURN(const Extent extreme,
                          reader_.At(name, CombineExtents(absl::AsciiStrToLower(name.text), a, b)));
  return Literal(extreme);
}

absl::StatusOr<Operand> ExpressionParser::List(const Token& bracket) {
  std::vector<std::string> items;
  Shape shape;  // Of each entry.
  int64_t entries = 0;
  for (; !reader_.Accept("]"); ++entries) {
    const Token first = reader_.token();
    OPKILN_ASSIGN_OR_RETURN(const Operand entry, Expression());
    const Literal* literal = std::get_if<Literal>(&entry);
    if (literal == nullptr) {
      return reader_.At(first, Invalid("a list holds literals, but this is a tensor"));
    }
    if (entries > 0 && literal->shape() != shape) {
      return reader_.At(first, Invalid("this entry has shape ", FormatShape(literal->shape()),
                                       ", but those before it have ", FormatShape(shape)));
    }
    shape = literal->shape();
    for (const std::string& item : literal->items()) {
      OPKILN_RETURN_IF_ERROR(reader_.At(first, request_.CountListBytes(item.size())));
      items.push_back(item);
    }
    if (!reader_.token().Is("]") && !reader_.Accept(",")) return reader_.Expected("',' or ']'");
  }
  shape.insert(shape.begin(), entries);
  OPKILN_RETURN_IF_ERROR(reader_.At(bracket, CheckShape(shape)));
  return Literal::List(std::move(items), std::move(shape));
}

absl::StatusOr<Operand> ExpressionParser::Call(const Token& callee) {
  const absl::StatusOr<DType> dtype =
      FindOperator(callee.text) == nullptr ? ParseDType(callee.text) : absl::UnknownError("");
  OPKILN_ASSIGN_OR_RETURN(const Operator* op,
                          reader_.At(callee, request_.Find(dtype.ok() ? "cast" : callee.text)));
  OPKILN_ASSIGN_OR_RETURN(OperatorArguments arguments, Arguments(op->signature));
  if (dtype.ok()) arguments.named.emplace_back("dtype", Literal(*dtype));
  return Apply(callee, *op, arguments);
}

absl::StatusOr<OperatorArguments> ExpressionParser::Arguments(const Signature& signature) {
  OperatorArguments arguments;
  auto next = signature.parameters.begin();
  while (!reader_.Accept(")")) {
    const Token first = reader_.token();
    const bool is_named = first.kind == Kind::kName && reader_.Peek().Is("=");
    const Parameter* parameter = nullptr;
    if (is_named) {
      OPKILN_ASSIGN_OR_RETURN(parameter, reader_.At(first, signature.Find(first.text)));
      reader_.Advance();
      reader_.Advance();
    } else if (next != signature.parameters.end()) {
      parameter = &*(next->variadic ? next : next++);
    }
    if (parameter == nullptr || arguments.operands.size() + arguments.named.size() > kMaxNodes) {
      return reader_.At(first, Invalid("too many arguments for ", FormatSignature(signature)));
    }
    OPKILN_ASSIGN_OR_RETURN(Operand value, Argument(parameter->kind));
    if (parameter->is_operand() && !is_named) {
      arguments.operands.push_back(std::move(value));
    } else {
      arguments.named.emplace_back(parameter->name, std::move(value));
    }
    if (!reader_.token().Is(")") && !reader_.Accept(",")) return reader_.Expected("',' or ')'");
  }
  return arguments;
}

absl::StatusOr<Operand> ExpressionParser::Argument(ParameterKind kind) {
  using enum ParameterKind;
  if ((kind == kWord || kind == kDType) && reader_.token().kind == Kind::kName) return Word();
  const bool outer = std::exchange(in_extent_, kind == kExtent || kind == kShape);
  absl::StatusOr<Operand> value = Expression();
  in_extent_ = outer;
  return value;
}

// A name stands for itself, unless it is an attribute of the custom operator being expanded.
absl::StatusOr<Operand> ExpressionParser::Word() {
  OPKILN_ASSIGN_OR_RETURN(const Token word, reader_.Take(Kind::kName, "a dtype"));
  const auto entry = scope_.find(word.text);
  if (in_body_ && entry != scope_.end() && !std::holds_alternative<NodeId>(entry->second)) {
    return Lookup(word);
  }
  return Literal(word.Name().substr(0, kMaxLiteralBytes));
}

absl::StatusOr<Operand> ExpressionParser::Apply(const Token& token, const Operator& op,
                                                const OperatorArguments& arguments) {
  OPKILN_ASSIGN_OR_RETURN(std::vector<NodeId> results,
                          reader_.At(token, request_.Apply(op, arguments)));
  if (results.size() == 1) return results[0];
  return results;
}

}  // namespace opkiln
