#ifndef OPKILN_COMPILER_GRAPH_EXPRESSION_PARSER_H_
#define OPKILN_COMPILER_GRAPH_EXPRESSION_PARSER_H_

#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "compiler/graph/token_reader.h"
#include "compiler/ops/request_builder.h"

namespace opkiln {

// Reads expressions of the text form, adding their nodes as it goes.
class ExpressionParser {
 public:
  // `depth` is the nesting so far, shared with the parsers of custom operators' bodies. A body can
  // name no dimensions but those that its scope has.
  ExpressionParser(TokenReader& reader, RequestBuilder& request, const Scope& scope, int& depth,
                   bool in_body)
      : reader_(reader), request_(request), scope_(scope), depth_(depth), in_body_(in_body) {}

  absl::StatusOr<Operand> Expression(int least_precedence = 1);
  absl::StatusOr<Operand> Lookup(const Token& name);
  // A list of extents, in which a new name is a dimension.
  absl::StatusOr<Shape> Extents();
  // Up to a comparison.
  absl::StatusOr<Extent> OneExtent();
  absl::StatusOr<TensorType> Type();

 private:
  absl::StatusOr<Operand> Nested();
  absl::StatusOr<Operand> Primary();
  absl::StatusOr<Operand> ExtremeOfExtents(const Token& name);
  absl::StatusOr<Operand> List(const Token& bracket);
  absl::StatusOr<Operand> Call(const Token& callee);
  absl::StatusOr<OperatorArguments> Arguments(const Signature& signature);
  absl::StatusOr<Operand> Argument(ParameterKind kind);
  absl::StatusOr<Operand> Word();
  absl::StatusOr<Operand> Apply(const Token& token, const Operator& op,
                                const OperatorArguments& arguments);

  TokenReader& reader_;
  RequestBuilder& request_;
  const Scope& scope_;
  int& depth_;
  bool in_body_;
  bool in_extent_ = false;
  absl::flat_hash_set<std::string> dimensions_;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_EXPRESSION_PARSER_H_
