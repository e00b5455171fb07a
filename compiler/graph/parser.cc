// The statements of the text form.

#include <optional>
#include <utility>

#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "compiler/graph/expression_parser.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/spelling.h"
#include "compiler/graph/text.h"

namespace opkiln {
namespace {

using Kind = Token::Kind;

// A name that a statement defines or makes an output.
struct Target {
  Token name;
  std::optional<TensorType> type;
  Layout layout = Layout::kND;
};

absl::StatusOr<Layout> LayoutWord(TokenReader& reader) {
  OPKILN_ASSIGN_OR_RETURN(const Token word, reader.Take(Kind::kName, "a layout"));
  return reader.At(word, ParseLayout(word.text));
}

// "f16 as NC1HWC0, f32", up to an arrow or the end of the statement.
absl::StatusOr<std::vector<TensorForm>> Forms(TokenReader& reader) {
  std::vector<TensorForm> forms;
  do {
    TensorForm& form = forms.emplace_back();
    OPKILN_ASSIGN_OR_RETURN(const Token word, reader.Take(Kind::kName, "a dtype"));
    OPKILN_ASSIGN_OR_RETURN(form.dtype, reader.At(word, ParseDType(word.text)));
    if (reader.AcceptKeyword("as", Kind::kName)) {
      OPKILN_ASSIGN_OR_RETURN(form.layout, LayoutWord(reader));
    }
  } while (reader.Accept(","));
  return forms;
}

// The statements of a definition that come before its body.
absl::Status Properties(TokenReader& reader, CustomOperator& op) {
  while (true) {
    while (reader.token().kind == Kind::kEndOfStatement) reader.Advance();
    if (reader.AcceptKeyword("fusion", Kind::kName)) {
      const Token word = reader.Advance();
      OPKILN_ASSIGN_OR_RETURN(op.opaque, reader.At(word, IsOpaque(word.text)));
    } else if (reader.AcceptKeyword("backward", Kind::kName)) {
      op.backward = reader.Advance().Name();
    } else if (reader.AcceptKeyword("dtypes", Kind::kName)) {
      FormRow& row = op.rows.emplace_back();
      OPKILN_ASSIGN_OR_RETURN(row.inputs, Forms(reader));
      if (!reader.Accept("-") || !reader.Accept(">")) return reader.Expected("'->'");
      OPKILN_ASSIGN_OR_RETURN(row.outputs, Forms(reader));
    } else {
      return absl::OkStatus();
    }
  }
}

// Reads a request, or one use of a custom operator's body.
class Parser {
 public:
  Parser(TokenReader reader, RequestBuilder& request, int& depth, std::optional<Scope> parameters)
      : reader_(std::move(reader)),
        request_(request),
        depth_(depth),
        in_body_(parameters.has_value()),
        scope_(std::move(parameters).value_or(Scope())),
        expressions_(reader_, request, scope_, depth, in_body_) {}

  absl::Status Statements() {
    while (!AtEnd()) {
      if (!reader_.AtStatementEnd()) OPKILN_RETURN_IF_ERROR(Statement());
      if (AtEnd()) break;
      if (!reader_.AtStatementEnd()) return reader_.Expected("the end of the statement");
      reader_.Advance();
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<NodeId>> Body(const std::vector<std::string>& results) {
    OPKILN_RETURN_IF_ERROR(Statements());
    std::vector<NodeId> nodes;
    for (const std::string& name : results) {
      const NodeId* node = std::get_if<NodeId>(&scope_[name]);
      if (node == nullptr) return Invalid("the body must define the tensor ", Quoted(name));
      nodes.push_back(*node);
    }
    return nodes;
  }

  const Scope& scope() const { return scope_; }

 private:
  bool AtEnd() const {
    return reader_.token().kind == Kind::kEndOfText || (in_body_ && reader_.token().Is("}"));
  }

  absl::Status Statement() {
    reader_.set_subject("");
    if (!in_body_) {
      if (reader_.AcceptKeyword("opkiln", Kind::kLiteral)) return Version();
      if (reader_.AcceptKeyword("input", Kind::kName)) return Inputs();
      if (reader_.AcceptKeyword("output", Kind::kName)) return Outputs();
      if (reader_.AcceptKeyword("assign", Kind::kName)) return Assign();
      if (reader_.AcceptKeyword("require", Kind::kLiteral)) return Require();
      if (reader_.AcceptKeyword("operator", Kind::kName)) return OperatorDefinition();
    }
    std::vector<Target> targets;
    do {
      OPKILN_ASSIGN_OR_RETURN(targets.emplace_back(), NextTarget("a statement"));
    } while (targets.size() <= kMaxNodes && reader_.Accept(","));
    return Definition(targets);
  }

  absl::Status Version() {
    const Token version = reader_.Advance();
    if (version.text == absl::StrCat(kTextFormVersion)) return absl::OkStatus();
    return reader_.At(version,
                      Invalid("this is version ", Quoted(version.text),
                              " of the text form, but this release reads ", kTextFormVersion));
  }

  absl::StatusOr<Layout> OptionalLayout() {
    return reader_.AcceptKeyword("as", Kind::kName) ? LayoutWord(reader_) : Layout::kND;
  }

  absl::Status Inputs() {
    std::vector<Token> names;
    do {
      OPKILN_ASSIGN_OR_RETURN(names.emplace_back(), reader_.Take(Kind::kName, "a name"));
    } while (names.size() <= kMaxNodes && reader_.Accept(","));
    if (names.size() > kMaxNodes) {
      return reader_.At(reader_.token(),
                        Invalid("the graph is over the limit of ", kMaxNodes, " nodes"));
    }
    OPKILN_RETURN_IF_ERROR(reader_.Expect(":"));
    OPKILN_ASSIGN_OR_RETURN(const TensorType type, expressions_.Type());
    OPKILN_ASSIGN_OR_RETURN(const Layout layout, OptionalLayout());
    Shape strides;
    if (reader_.AcceptKeyword("strides", Kind::kSymbol)) {
      OPKILN_ASSIGN_OR_RETURN(strides, expressions_.Extents());
    }
    for (const Token& name : names) {
      reader_.set_subject(name.Name());
      OPKILN_ASSIGN_OR_RETURN(const NodeId input,
                              reader_.At(name, request_.Input(name.Name(), type, layout, strides)));
      OPKILN_RETURN_IF_ERROR(Define(name, input));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Target> NextTarget(std::string_view what) {
    Target target;
    OPKILN_ASSIGN_OR_RETURN(target.name, reader_.Take(Kind::kName, what));
    reader_.set_subject(target.name.Name());
    if (reader_.Accept(":")) {
      OPKILN_ASSIGN_OR_RETURN(target.type, expressions_.Type());
    }
    return target;
  }

  // In "a, b = f(x)", `a` is a result of f unless it is defined already.
  absl::Status Outputs() {
    std::vector<Target> pending;
    do {
      OPKILN_ASSIGN_OR_RETURN(Target target, NextTarget("a name"));
      OPKILN_ASSIGN_OR_RETURN(target.layout, OptionalLayout());
      const bool is_new = !scope_.contains(target.name.Name());
      pending.push_back(std::move(target));
      if (reader_.token().Is("=")) {
        OPKILN_RETURN_IF_ERROR(Definition(pending));
      } else if (is_new && reader_.token().Is(",") && pending.size() <= kMaxNodes) {
        continue;
      }
      for (const Target& output : std::exchange(pending, {}))
        OPKILN_RETURN_IF_ERROR(Output(output));
    } while (reader_.Accept(","));
    return absl::OkStatus();
  }

  absl::Status Output(const Target& target) {
    OPKILN_ASSIGN_OR_RETURN(const Operand value, expressions_.Lookup(target.name));
    OPKILN_ASSIGN_OR_RETURN(const NodeId node, Tensor(target.name, value, target.type));
    return reader_.At(target.name, request_.Output(target.name.Name(), node, target.layout));
  }

  absl::Status Assign() {
    const Token name = reader_.Advance();
    reader_.set_subject(name.Name());
    const TensorType* type = request_.InputType(name.Name());
    if (type == nullptr) return reader_.At(name, Invalid("only an input can be assigned to"));
    OPKILN_RETURN_IF_ERROR(reader_.Expect("="));
    OPKILN_ASSIGN_OR_RETURN(const Operand value, expressions_.Expression());
    OPKILN_ASSIGN_OR_RETURN(const NodeId node, Tensor(name, value, *type));
    scope_[name.Name()] = node;
    return reader_.At(name, request_.Assign(name.Name(), node));
  }

  // `require 1 <= 2*n <= 100 "the reason"`
  absl::Status Require() {
    const Token first = reader_.token();
    Precondition precondition;
    OPKILN_ASSIGN_OR_RETURN(precondition.least, Bound());
    OPKILN_RETURN_IF_ERROR(reader_.Expect("<="));
    OPKILN_ASSIGN_OR_RETURN(precondition.extent, expressions_.OneExtent());
    OPKILN_RETURN_IF_ERROR(reader_.Expect("<="));
    OPKILN_ASSIGN_OR_RETURN(precondition.most, Bound());
    OPKILN_ASSIGN_OR_RETURN(const Token reason, reader_.Take(Kind::kName, "a reason in quotes"));
    precondition.reason = reason.Name();
    return reader_.At(first, request_.Require(std::move(precondition)));
  }

  absl::StatusOr<int64_t> Bound() {
    OPKILN_ASSIGN_OR_RETURN(const Token number, reader_.Take(Kind::kLiteral, "a whole number"));
    OPKILN_ASSIGN_OR_RETURN(const Scalar value,
                            reader_.At(number, ParseScalar(number.text, DType::kI64)));
    return std::get<int64_t>(value);
  }

  absl::Status Definition(const std::vector<Target>& targets) {
    OPKILN_RETURN_IF_ERROR(reader_.Expect("="));
    OPKILN_ASSIGN_OR_RETURN(const Operand value, expressions_.Expression());
    if (targets.size() == 1) return Bind(targets[0], value);
    const auto* results = std::get_if<std::vector<NodeId>>(&value);
    if (const size_t count = results == nullptr ? 1 : results->size(); count != targets.size()) {
      return reader_.At(
          targets[0].name,
          Invalid(targets.size(), " new names, from ", Quoted(targets[0].name.Name()),
                  " on, need as many results, but there ", count == 1 ? "is " : "are ", count));
    }
    for (size_t i = 0; i < targets.size(); ++i) {
      OPKILN_RETURN_IF_ERROR(Bind(targets[i], (*results)[i]));
    }
    return absl::OkStatus();
  }

  absl::Status Bind(const Target& target, Operand value) {
    if (target.type) {
      OPKILN_ASSIGN_OR_RETURN(value, Tensor(target.name, value, target.type));
    }
    if (const NodeId* node = std::get_if<NodeId>(&value); node != nullptr && !in_body_) {
      request_.SuggestName(*node, target.name.Name());
    }
    return Define(target.name, value);
  }

  absl::Status Define(const Token& name, const Operand& value) {
    if (scope_.try_emplace(name.Name(), value).second) return absl::OkStatus();
    const bool is_input = !in_body_ && request_.InputType(name.Name()) != nullptr;
    return reader_.At(name, Invalid(Quoted(name.Name()), " is defined already",
                                    is_input ? "; write to it with 'assign'" : ""));
  }

  // Makes a constant of a literal, and checks the type of anything else.
  absl::StatusOr<NodeId> Tensor(const Token& token, const Operand& value,
                                const std::optional<TensorType>& type) {
    if (const Literal* literal = std::get_if<Literal>(&value)) {
      return reader_.At(token, type ? request_.Constant(*literal, *type) : NeedsDType(*literal));
    }
    const NodeId* node = std::get_if<NodeId>(&value);
    if (node == nullptr) {
      return reader_.At(token, Invalid("expected one tensor; give each result a name of its own"));
    }
    if (!type || request_.type(*node) == *type) return *node;
    return reader_.At(token, Invalid("declared as ", FormatType(*type), ", but the value is ",
                                     FormatType(request_.type(*node))));
  }

  absl::Status OperatorDefinition() {
    const Token name = reader_.token();
    CustomOperator op;
    OPKILN_ASSIGN_OR_RETURN(op.signature, ParseSignature(reader_));
    OPKILN_RETURN_IF_ERROR(reader_.Expect("{"));
    OPKILN_RETURN_IF_ERROR(Properties(reader_, op));
    op.body = [start = reader_, results = op.signature.results, &request = request_,
               &depth = depth_](Scope parameters) {
      return Parser(start, request, depth, std::move(parameters)).Body(results);
    };
    while (!reader_.token().Is("}")) {
      if (reader_.token().kind == Kind::kEndOfText) return reader_.Expected("'}'");
      reader_.Advance();
    }
    op.body_bytes = reader_.Advance().text.data() - name.text.data();
    return reader_.At(name, request_.Define(std::move(op)));
  }

  TokenReader reader_;
  RequestBuilder& request_;
  int& depth_;
  bool in_body_;
  Scope scope_;
  ExpressionParser expressions_;
};

absl::StatusOr<Graph> Parse(std::string_view text, RequestBuilder::Source source,
                            ExpansionLimits limits, std::vector<DType> dtypes = {}) {
  absl::ConsumePrefix(&text, "\xEF\xBB\xBF");
  RequestBuilder request(source, limits);
  request.OverrideDTypes(std::move(dtypes));
  int depth = 0;
  OPKILN_RETURN_IF_ERROR(Parser(TokenReader(text), request, depth, std::nullopt).Statements());
  return std::move(request).Build();
}

}  // namespace

absl::StatusOr<Graph> ParseGraph(std::string_view text, ExpansionLimits limits) {
  return Parse(text, RequestBuilder::Source::kRequest, limits);
}

absl::StatusOr<Graph> ParseGraphWithDTypes(std::string_view text, std::vector<DType> dtypes) {
  return Parse(text, RequestBuilder::Source::kRequest, ExpansionLimits::kFull, std::move(dtypes));
}

absl::StatusOr<std::map<std::string, TensorType>> ParseTypes(std::string_view text) {
  RequestBuilder request;
  int depth = 0;
  Parser parser(TokenReader(text), request, depth, std::nullopt);
  OPKILN_RETURN_IF_ERROR(parser.Statements());
  std::map<std::string, TensorType> types;
  for (const auto& [name, value] : parser.scope()) {
    if (const NodeId* node = std::get_if<NodeId>(&value)) types[name] = request.type(*node);
  }
  return types;
}

absl::StatusOr<Graph> ParseExpandedGraph(std::string_view text) {
  return Parse(text, RequestBuilder::Source::kExpanded, ExpansionLimits::kFull);
}

}  // namespace opkiln
