#include "compiler/import/mindspore/ops.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "compiler/graph/spelling.h"

namespace opkiln::graph_kernel {

absl::StatusOr<std::vector<int64_t>> Call::Integers(std::string_view name, size_t index) const {
  if (parameters.empty()) {
    const auto attribute = desc.attributes.find(name);
    if (attribute != desc.attributes.end()) return attribute->second;
    return Invalid("needs integers as its attribute '", name, "'");
  }
  const TensorDesc& operand = parameters[index];
  if (!operand.is_literal || !IsInteger(operand.type.dtype)) {
    return Invalid("its '", name, "', ", Quoted(operand.name), ", must be an integer literal");
  }
  std::vector<int64_t> integers;
  for (const Scalar& value : operand.values) integers.push_back(std::get<int64_t>(value));
  return integers;
}

absl::StatusOr<int64_t> Call::Integer(std::string_view name) const {
  OPKILN_ASSIGN_OR_RETURN(const std::vector<int64_t> integers, Integers(name));
  if (integers.size() == 1) return integers[0];
  return Invalid("its '", name, "' must be one integer, not ", integers.size());
}

absl::StatusOr<int> Call::Axis(int rank) const {
  OPKILN_ASSIGN_OR_RETURN(const int64_t axis, Integer("axis"));
  return ResolveAxis(axis, rank);
}

ops::Value Call::Apply(std::string_view name, const std::vector<ops::Value>& values,
                       const NamedLiterals& attributes) const {
  std::vector<NodeId> nodes(values.size());
  std::ranges::transform(values, nodes.begin(), &ops::Value::id);
  return {builder, ApplyOperator(builder, name, nodes, attributes)};
}

absl::StatusOr<int> ResolveAxis(int64_t axis, int rank) {
  if (axis >= -rank && axis < rank) return static_cast<int>(axis < 0 ? axis + rank : axis);
  return Invalid("'axis' must be from ", -rank, " to ", rank - 1, ", not ", axis);
}

absl::StatusOr<const OpRule*> FindOpRule(std::string_view name) {
  const auto parts = {ArithmeticRules(), ShapeRules(), IndexingRules(), ProductRules()};
  for (const std::span<const OpRule> rules : parts) {
    for (const OpRule& rule : rules) {
      if (absl::EqualsIgnoreCase(rule.name, name)) return &rule;
    }
  }
  std::vector<std::string_view> known = {"Assign", "InplaceAssign"};
  for (const std::span<const OpRule> rules : parts) {
    for (const OpRule& rule : rules) known.push_back(rule.name);
  }
  std::ranges::sort(known);
  return Invalid("unsupported op; the ops are ", absl::StrJoin(known, ", "));
}

}  // namespace opkiln::graph_kernel
