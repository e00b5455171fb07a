#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/numeric/int128.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "compiler/graph/builder.h"
#include "compiler/graph/lexer.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/number.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/spelling.h"
#include "compiler/graph/text.h"

namespace opkiln {
namespace {

using Kind = Token::Kind;

// The value of an expression: a node, or a literal that has not met a dtype yet.
struct Term {
  NodeId id = 0;
  std::string literal;

  bool is_literal() const { return !literal.empty(); }
};

struct Infix {
  std::string_view symbol;
  Op op;
  int precedence;
};

constexpr auto kInfixes = std::to_array<Infix>({
    {"==", Op::kEqual, 1},
    {"!=", Op::kNotEqual, 1},
    {"<", Op::kLess, 1},
    {"<=", Op::kLessEqual, 1},
    {">", Op::kGreater, 1},
    {">=", Op::kGreaterEqual, 1},
    {"+", Op::kAdd, 2},
    {"-", Op::kSub, 2},
    {"*", Op::kMul, 3},
    {"/", Op::kDiv, 3},
});

// Longer than any number needs, and short enough to copy at each use of a named literal.
constexpr size_t kMaxLiteralBytes = 400;

std::string Negated(std::string_view literal) {
  return absl::ConsumePrefix(&literal, "-") ? std::string(literal) : absl::StrCat("-", literal);
}

absl::StatusOr<double> ParseReal(std::string_view literal) {
  OPKILN_ASSIGN_OR_RETURN(const Scalar value, ParseScalar(literal, DType::kF64));
  const double real = std::get<double>(value);
  absl::int128 whole = 0;
  if (std::abs(real) <= 0x1p64 && absl::SimpleAtoi(literal, &whole) &&
      whole != absl::int128(real)) {
    return Invalid("arithmetic between literals runs in f64, which cannot hold ", Quoted(literal));
  }
  return real;
}

// Arithmetic between literals runs in f64 and gives a literal, so that 1 / 3 is rounded once.
absl::StatusOr<Term> FoldLiterals(Op op, const Term& left, const Term& right) {
  OPKILN_ASSIGN_OR_RETURN(const double a, ParseReal(left.literal));
  OPKILN_ASSIGN_OR_RETURN(const double b, ParseReal(right.literal));
  const double sum = op == Op::kAdd ? a + b : a - b;
  const double product = op == Op::kMul ? a * b : a / b;
  const double value = op == Op::kAdd || op == Op::kSub ? sum : product;
  std::string literal = FormatScalar(value, DType::kF64);
  // Written as a float, an integer that f64 may have rounded is refused as an integer's value.
  if (std::abs(value) >= 0x1p53 && literal.find_first_of(".ei") == std::string::npos)
    literal += ".0";
  return Term{.literal = std::move(literal)};
}

class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_(text) { Advance(); }

  absl::StatusOr<Graph> Parse() && {
    while (token_.kind != Kind::kEndOfText) {
      if (!AtStatementEnd()) OPKILN_RETURN_IF_ERROR(Statement());
      if (!AtStatementEnd()) return Expected("the end of the statement");
      Advance();
    }
    return std::move(builder_).Build();
  }

 private:
  Token Advance() { return std::exchange(token_, lexer_.Next()); }
  Token Peek() const { return Lexer(lexer_).Next(); }

  bool AtStatementEnd() const {
    return token_.kind == Kind::kEndOfStatement || token_.kind == Kind::kEndOfText;
  }

  bool Accept(std::string_view symbol) {
    if (!token_.Is(symbol)) return false;
    Advance();
    return true;
  }

  // A word is a keyword only before a token of kind `next`, so it can be a tensor's name too.
  bool AcceptKeyword(std::string_view word, Kind next) {
    if (!absl::EqualsIgnoreCase(token_.text, word) || Peek().kind != next) return false;
    Advance();
    return true;
  }

  absl::Status At(const Token& token, const absl::Status& status) const {
    if (status.ok()) return status;
    return Within(absl::StrCat("line ", token.line, ", column ", token.column,
                               subject_.empty() ? "" : absl::StrCat(", in ", Quoted(subject_))),
                  status);
  }

  template <typename T>
  absl::StatusOr<T> At(const Token& token, absl::StatusOr<T> result) const {
    if (!result.ok()) return At(token, result.status());
    return result;
  }

  absl::Status Expected(std::string_view what) const {
    const std::string found = token_.text.empty() ? "the end of the line" : Quoted(token_.text);
    return At(token_, Invalid("expected ", what, ", but found ", found));
  }

  absl::Status Expect(std::string_view symbol) {
    return Accept(symbol) ? absl::OkStatus() : Expected(Quoted(symbol));
  }

  absl::StatusOr<Token> Take(Kind kind, std::string_view what) {
    if (token_.kind != kind) return Expected(what);
    return Advance();
  }

  // Checks the builder's last step, which gave `id`.
  absl::StatusOr<Term> Built(const Token& token, NodeId id) const {
    OPKILN_RETURN_IF_ERROR(At(token, builder_.status()));
    if (builder_.graph().nodes.size() > kMaxNodes) {
      return At(token, Invalid("the graph is over the limit of ", kMaxNodes, " nodes"));
    }
    return Term{.id = id};
  }

  absl::Status Statement() {
    subject_.clear();
    if (AcceptKeyword("opkiln", Kind::kLiteral)) return Version();
    if (AcceptKeyword("input", Kind::kName)) return Inputs();
    if (AcceptKeyword("output", Kind::kName)) return Outputs();
    if (AcceptKeyword("assign", Kind::kName)) return Assign();
    OPKILN_ASSIGN_OR_RETURN(const Token name, Take(Kind::kName, "a statement"));
    return Definition(name);
  }

  absl::Status Version() {
    const Token version = Advance();
    if (version.text == absl::StrCat(kTextFormVersion)) return absl::OkStatus();
    return At(version, Invalid("this is version ", Quoted(version.text),
                               " of the text form, but this release reads ", kTextFormVersion));
  }

  absl::Status Inputs() {
    std::vector<Token> names;
    do {
      OPKILN_ASSIGN_OR_RETURN(names.emplace_back(), Take(Kind::kName, "a name"));
    } while (names.size() <= kMaxNodes && Accept(","));
    if (names.size() > kMaxNodes) {
      return At(token_, Invalid("the graph is over the limit of ", kMaxNodes, " nodes"));
    }
    OPKILN_RETURN_IF_ERROR(Expect(":"));
    OPKILN_ASSIGN_OR_RETURN(const TensorType type, Type());
    for (const Token& name : names) {
      OPKILN_ASSIGN_OR_RETURN(const Term input, Built(name, builder_.Input(name.Name(), type)));
      OPKILN_RETURN_IF_ERROR(Define(name, input));
      inputs_[name.Name()] = input.id;
    }
    return absl::OkStatus();
  }

  absl::Status Outputs() {
    do {
      OPKILN_ASSIGN_OR_RETURN(const Token name, Take(Kind::kName, "a name"));
      if (token_.Is(":") || token_.Is("=")) OPKILN_RETURN_IF_ERROR(Definition(name));
      OPKILN_ASSIGN_OR_RETURN(const Term value, Lookup(name));
      if (value.is_literal()) return NeedsDType(name, value);
      builder_.AddOutput(name.Name(), value.id);
    } while (Accept(","));
    return absl::OkStatus();
  }

  absl::Status Assign() {
    const Token name = Advance();
    subject_ = name.Name();
    const auto input = inputs_.find(subject_);
    if (input == inputs_.end()) return At(name, Invalid("only an input can be assigned to"));
    OPKILN_RETURN_IF_ERROR(Expect("="));
    OPKILN_ASSIGN_OR_RETURN(Term value, Expression());
    OPKILN_ASSIGN_OR_RETURN(value, WithType(name, value, builder_.type(input->second)));
    builder_.Assign(input->second, value.id);
    scope_[subject_] = value;
    return At(name, builder_.status());
  }

  absl::Status Definition(const Token& name) {
    subject_ = name.Name();
    std::optional<TensorType> declared;
    if (Accept(":")) {
      OPKILN_ASSIGN_OR_RETURN(declared, Type());
    }
    OPKILN_RETURN_IF_ERROR(Expect("="));
    OPKILN_ASSIGN_OR_RETURN(Term value, Expression());
    if (declared) {
      OPKILN_ASSIGN_OR_RETURN(value, WithType(name, value, *declared));
    }
    if (!value.is_literal()) builder_.SuggestName(value.id, subject_);
    return Define(name, value);
  }

  absl::Status Define(const Token& name, const Term& value) {
    if (scope_.try_emplace(name.Name(), value).second) return absl::OkStatus();
    return At(name, Invalid(Quoted(name.Name()), " is defined already",
                            inputs_.contains(name.Name()) ? "; write to it with 'assign'" : ""));
  }

  absl::StatusOr<Term> Lookup(const Token& name) const {
    const auto entry = scope_.find(name.Name());
    if (entry != scope_.end()) return entry->second;
    return At(name, Invalid(Quoted(name.Name()), " is not defined before this use"));
  }

  absl::Status NeedsDType(const Token& token, const Term& term) const {
    return At(token, Invalid("nothing gives the literal ", Quoted(term.literal),
                             " a dtype; write it as in f32(1.5)"));
  }

  // Makes a constant of a literal, and checks the type of anything else.
  absl::StatusOr<Term> WithType(const Token& token, const Term& term, const TensorType& type) {
    if (term.is_literal()) {
      OPKILN_ASSIGN_OR_RETURN(const Scalar value, At(token, ParseScalar(term.literal, type.dtype)));
      return Built(token, builder_.Constant(type, value));
    }
    if (builder_.type(term.id) == type) return term;
    return At(token, Invalid("declared as ", FormatType(type), ", but the value is ",
                             FormatType(builder_.type(term.id))));
  }

  // Equal literals share a node, so that they do not use up the limit.
  absl::StatusOr<Term> AsOperand(const Token& token, const Term& term, DType dtype) {
    if (!term.is_literal()) return term;
    OPKILN_ASSIGN_OR_RETURN(const Scalar value, At(token, ParseScalar(term.literal, dtype)));
    const auto [entry, is_new] = literals_.try_emplace({dtype, ScalarBits(value)});
    if (is_new) entry->second = builder_.Constant({dtype, {}}, value);
    return Built(token, entry->second);
  }

  absl::StatusOr<Term> Apply(const Token& token, Op op, const std::vector<Term>& terms,
                             const Arguments& arguments = {}) {
    if (op == Op::kCast && arguments.dtype && terms.size() == 1 && terms[0].is_literal()) {
      return AsOperand(token, terms[0], *arguments.dtype);
    }
    const size_t conditions = op == Op::kSelect ? 1 : 0;
    std::optional<DType> dtype;
    for (size_t i = conditions; i < terms.size(); ++i) {
      if (!terms[i].is_literal() && !IsControlOperand(op, i))
        dtype = builder_.type(terms[i].id).dtype;
    }
    std::vector<NodeId> operands;
    for (size_t i = 0; i < terms.size(); ++i) {
      if (i >= conditions && !dtype) return NeedsDType(token, terms[i]);
      OPKILN_ASSIGN_OR_RETURN(const Term operand,
                              AsOperand(token, terms[i], i < conditions ? DType::kBool : *dtype));
      operands.push_back(operand.id);
    }
    return Built(token, builder_.Apply(op, std::move(operands), arguments));
  }

  absl::StatusOr<Term> Expression(int least_precedence = 1) {
    OPKILN_ASSIGN_OR_RETURN(Term left, Nested());
    while (true) {
      const auto infix =
          std::ranges::find_if(kInfixes, [&](const Infix& i) { return token_.Is(i.symbol); });
      if (infix == kInfixes.end() || infix->precedence < least_precedence) return left;
      const Token symbol = Advance();
      while (token_.kind == Kind::kEndOfStatement && token_.text.empty()) Advance();
      OPKILN_ASSIGN_OR_RETURN(const Term right, Expression(infix->precedence + 1));
      const bool folds = left.is_literal() && right.is_literal() && !InfoOf(infix->op).yields_bool;
      OPKILN_ASSIGN_OR_RETURN(left, folds ? At(symbol, FoldLiterals(infix->op, left, right))
                                          : Apply(symbol, infix->op, {left, right}));
    }
  }

  absl::StatusOr<Term> Nested() {
    if (depth_ > kMaxNesting) {
      return At(token_, Invalid("nesting is over the limit of ", kMaxNesting, " levels"));
    }
    ++depth_;
    absl::StatusOr<Term> term = Operand();
    --depth_;
    return term;
  }

  absl::StatusOr<Term> Operand() {
    const Token first = token_;
    if (Accept("-")) {
      OPKILN_ASSIGN_OR_RETURN(const Term term, Nested());
      if (term.is_literal()) return Term{.literal = Negated(term.literal)};
      return Apply(first, Op::kNeg, {term});
    }
    if (Accept("(")) {
      OPKILN_ASSIGN_OR_RETURN(Term term, Expression());
      OPKILN_RETURN_IF_ERROR(Expect(")"));
      return term;
    }
    if (first.kind == Kind::kLiteral) {
      if (first.text.size() > kMaxLiteralBytes) return Expected("a shorter number");
      return Term{.literal = std::string(Advance().text)};
    }
    OPKILN_RETURN_IF_ERROR(Take(Kind::kName, "an expression").status());
    return Accept("(") ? Call(first) : Lookup(first);
  }

  absl::StatusOr<Term> Call(const Token& callee) {
    Arguments arguments;
    absl::StatusOr<Op> op = ParseOp(callee.text);
    if (!op.ok()) {
      const absl::StatusOr<DType> dtype = ParseDType(callee.text);
      if (!dtype.ok()) return At(callee, op.status());
      op = Op::kCast;
      arguments.dtype = *dtype;
    }
    const OpInfo& info = InfoOf(*op);
    std::vector<Term> operands;
    size_t attributes = 0;
    while (!Accept(")")) {
      if (token_.kind == Kind::kName && Peek().Is("=")) {
        OPKILN_RETURN_IF_ERROR(NamedAttribute(info, arguments));
      } else if (std::ssize(operands) < info.arity) {
        OPKILN_ASSIGN_OR_RETURN(operands.emplace_back(), Expression());
      } else if (attributes < info.attributes.size()) {
        OPKILN_RETURN_IF_ERROR(AttributeValue(info.attributes[attributes++], arguments));
      } else {
        return At(token_, Invalid("too many arguments for ", info.name));
      }
      if (!token_.Is(")") && !Accept(",")) return Expected("',' or ')'");
    }
    return Apply(callee, *op, operands, arguments);
  }

  absl::Status NamedAttribute(const OpInfo& info, Arguments& arguments) {
    const Token name = Advance();
    Advance();
    std::string known;
    for (const Attribute attribute : info.attributes) {
      if (absl::EqualsIgnoreCase(name.text, AttributeName(attribute))) {
        return AttributeValue(attribute, arguments);
      }
      absl::StrAppend(&known, known.empty() ? "; it has " : " and ", AttributeName(attribute));
    }
    return At(name, Invalid(info.name, " has no attribute ", Quoted(name.text), known));
  }

  absl::Status AttributeValue(Attribute attribute, Arguments& arguments) {
    const Token first = token_;
    const auto set = [&](auto& field, auto value) -> absl::Status {
      if (field) return At(first, Invalid(AttributeName(attribute), " is given twice"));
      OPKILN_ASSIGN_OR_RETURN(field, std::move(value));
      return absl::OkStatus();
    };
    switch (attribute) {
      case Attribute::kAxes:
      case Attribute::kPermutation:
        return set(arguments.axes, Integers());
      case Attribute::kShape:
        return set(arguments.shape, Extents());
      case Attribute::kAxis:
        return set(arguments.axis, Number<int64_t>(DType::kI64));
      case Attribute::kStart:
        return set(arguments.start, Number<int64_t>(DType::kI64));
      case Attribute::kStep:
        return set(arguments.step, Number<int64_t>(DType::kI64));
      case Attribute::kLength:
        return set(arguments.length, Number<int64_t>(DType::kI64));
      case Attribute::kDType:
        return set(arguments.dtype, DTypeWord());
      case Attribute::kKeepDims:
        return set(arguments.keep_dims, Number<int64_t>(DType::kBool));
      case Attribute::kEpsilon:
        return set(arguments.epsilon, Number<double>(DType::kF64));
    }
    return absl::OkStatus();
  }

  // Any expression of literals.
  template <typename T>
  absl::StatusOr<T> Number(DType dtype) {
    const Token first = token_;
    OPKILN_ASSIGN_OR_RETURN(const Term term, Expression());
    if (!term.is_literal()) return At(first, Invalid("expected a literal, but found a tensor"));
    OPKILN_ASSIGN_OR_RETURN(const Scalar value, At(first, ParseScalar(term.literal, dtype)));
    return std::get<T>(value);
  }

  // A list, or one integer that stands for a list.
  absl::StatusOr<std::vector<int64_t>> Integers() {
    std::vector<int64_t> values;
    if (!Accept("[")) {
      OPKILN_ASSIGN_OR_RETURN(values.emplace_back(), Number<int64_t>(DType::kI64));
      return values;
    }
    while (!Accept("]")) {
      if (values.size() == kMaxRank) {
        return At(token_, Invalid("the rank is over the limit of ", kMaxRank));
      }
      OPKILN_ASSIGN_OR_RETURN(values.emplace_back(), Number<int64_t>(DType::kI64));
      if (!token_.Is("]") && !Accept(",")) return Expected("',' or ']'");
    }
    return values;
  }

  absl::StatusOr<Shape> Extents() {
    OPKILN_ASSIGN_OR_RETURN(const std::vector<int64_t> sizes, Integers());
    return ShapeOf(sizes);
  }

  absl::StatusOr<DType> DTypeWord() {
    OPKILN_ASSIGN_OR_RETURN(const Token word, Take(Kind::kName, "a dtype"));
    return At(word, ParseDType(word.text));
  }

  absl::StatusOr<TensorType> Type() {
    TensorType type;
    OPKILN_ASSIGN_OR_RETURN(type.dtype, DTypeWord());
    if (token_.Is("[")) {
      OPKILN_ASSIGN_OR_RETURN(type.shape, Extents());
    }
    return type;
  }

  Lexer lexer_;
  Token token_;
  GraphBuilder builder_;
  absl::flat_hash_map<std::string, Term> scope_;
  absl::flat_hash_map<std::string, NodeId> inputs_;
  absl::flat_hash_map<std::pair<DType, uint64_t>, NodeId> literals_;
  std::string subject_;  // The name that the current statement defines.
  int depth_ = 0;
};

}  // namespace

absl::StatusOr<Graph> ParseGraph(std::string_view text) {
  absl::ConsumePrefix(&text, "\xEF\xBB\xBF");
  return Parser(text).Parse();
}

}  // namespace opkiln
