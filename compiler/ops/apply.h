// The one way to use an operator of the registry.

#ifndef OPKILN_COMPILER_OPS_APPLY_H_
#define OPKILN_COMPILER_OPS_APPLY_H_

#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/builder.h"
#include "compiler/ops/literal.h"
#include "compiler/ops/registry.h"

namespace opkiln {

// Left out, a node, a literal, or several nodes for a variadic operand. A literal takes the dtype
// of the data operands; as a condition it is bool, and as an index i32 or wider.
using Operand = std::variant<std::monostate, NodeId, Literal, std::vector<NodeId>>;
using NamedLiterals = std::vector<std::pair<std::string, Literal>>;

struct OperatorArguments {
  std::vector<Operand> operands;                       // In the signature's order.
  std::vector<std::pair<std::string, Operand>> named;  // Attributes, and any later operands.
};

// Checks the arguments and adds the operator's primitives. Returns its results, or
// INVALID_ARGUMENT with the operator, the rule and the values; the builder is then of no use.
absl::StatusOr<std::vector<NodeId>> ApplyOperator(GraphBuilder& builder, const Operator& op,
                                                  const OperatorArguments& arguments);

// The same by name, for an operator with one result. An error sticks in the builder.
//
//   ApplyOperator(b, "softmax", {x}, {{"axes", -1}})
NodeId ApplyOperator(GraphBuilder& builder, std::string_view name,
                     const std::vector<NodeId>& operands, const NamedLiterals& attributes = {});

// The error for a literal that has no tensor beside it.
absl::Status NeedsDType(const Literal& literal);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_OPS_APPLY_H_
