#include "compiler/graph/verify.h"

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "base/status_macros.h"
#include "compiler/graph/dimensions.h"
#include "compiler/graph/extent_arithmetic.h"
#include "compiler/graph/infer.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/spelling.h"
#include "utf8_validity.h"

namespace opkiln {
namespace {

bool IsNode(const Graph& graph, NodeId id) { return id >= 0 && id < std::ssize(graph.nodes); }

bool IsInput(const Graph& graph, NodeId id) {
  return IsNode(graph, id) && graph.nodes[id].op == Op::kInput;
}

absl::Status VerifyNodes(std::span<const Node> nodes) {
  for (size_t id = 0; id < nodes.size(); ++id) {
    const Node& node = nodes[id];
    if (static_cast<size_t>(node.op) >= AllOps().size() ||
        static_cast<size_t>(node.type.dtype) >= kDTypes.size()) {
      return Invalid("node ", id, " has an unknown operator or dtype");
    }
    const absl::StatusOr<TensorType> type = InferType(node, nodes.first(id));
    if (type.ok() && *type == node.type) continue;
    const std::string where = node.name.empty()
                                  ? absl::StrCat("node ", id, " (", DescribeNode(node), ")")
                                  : DescribeNode(node);
    if (!type.ok()) return Within(where, type.status());
    return Invalid(where, ": declared as ", FormatType(node.type), ", but the result is ",
                   FormatType(*type));
  }
  return absl::OkStatus();
}

absl::Status VerifyInputList(const Graph& graph) {
  std::vector<int> listed(graph.nodes.size());
  for (const NodeId input : graph.inputs) {
    if (!IsInput(graph, input))
      return Invalid("node ", input, " is listed as an input but is none");
    ++listed[input];
  }
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    if (graph.nodes[id].op == Op::kInput && listed[id] != 1) {
      return Invalid(DescribeNode(graph.nodes[id]), ": must be listed once among the inputs, not ",
                     listed[id], " times");
    }
  }
  return absl::OkStatus();
}

// A launch learns each dimension from an input.
absl::Status VerifyDimensions(const Graph& graph) {
  const std::vector<std::string> names = DimensionsOf(graph);
  const absl::flat_hash_set<std::string_view> known(names.begin(), names.end());
  const auto check = [&](const Extent& extent) {
    absl::Status status;
    ForEachSymbol(extent, [&](const Symbol& symbol) {
      if (symbol.derivation() != nullptr || known.contains(symbol.name())) return;
      status.Update(Invalid("the dimension ", Quoted(symbol.name()),
                            " must also stand alone as an extent or a stride of an input"));
    });
    return status;
  };

  for (Node node : graph.nodes) {
    absl::Status status;
    ForEachExtent(node, [&](const Extent& extent) { status.Update(check(extent)); });
    if (!status.ok()) return Within(DescribeNode(node), status);
  }
  for (const Precondition& precondition : graph.preconditions)
    OPKILN_RETURN_IF_ERROR(Within("a precondition", check(precondition.extent)));
  return absl::OkStatus();
}

absl::Status VerifyAssignments(const Graph& graph) {
  absl::flat_hash_set<NodeId> assigned;
  for (const auto& [input, value] : graph.assignments) {
    if (!IsNode(graph, input) || !IsNode(graph, value)) {
      return Invalid("an assignment refers to a node that does not exist");
    }
    const Node& target = graph.nodes[input];
    if (target.op != Op::kInput) {
      return Invalid(DescribeNode(target), ": only an input can be assigned to");
    }

    if (!assigned.insert(input).second) return Invalid(DescribeNode(target), ": assigned twice");
    if (target.type != graph.nodes[value].type) {
      return Invalid(DescribeNode(target), ": is ", FormatType(target.type),
                     " and cannot be assigned ", FormatType(graph.nodes[value].type));
    }
  }
  return absl::OkStatus();
}

absl::Status VerifyName(std::string_view name) {
  if (name.empty() || name.size() > kMaxNameBytes) {
    return Invalid("the name ", Quoted(name), " must have 1 to ", kMaxNameBytes, " bytes");
  }
  if (std::ranges::any_of(name, absl::ascii_iscntrl) || !utf8_range::IsStructurallyValid(name)) {
    return Invalid("the name ", Quoted(name), " must be UTF-8 without control characters");
  }
  return absl::OkStatus();
}

absl::Status VerifyPreconditions(const Graph& graph) {
  for (const Precondition& precondition : graph.preconditions) {
    OPKILN_RETURN_IF_ERROR(Within("a precondition", CheckShape({precondition.extent})));
    OPKILN_RETURN_IF_ERROR(Within("a precondition", VerifyName(precondition.reason)));
  }
  return absl::OkStatus();
}

absl::Status VerifyOutputsAndNames(const Graph& graph) {
  absl::flat_hash_map<std::string_view, NodeId> inputs;
  for (const NodeId input : graph.inputs) {
    const std::string& name = graph.nodes[input].name;
    OPKILN_RETURN_IF_ERROR(VerifyName(name));
    if (!inputs.emplace(name, input).second) return Invalid("two inputs are named ", Quoted(name));
  }
  absl::flat_hash_set<std::string_view> results;
  for (const Assignment& assignment : graph.assignments) {
    results.insert(graph.nodes[assignment.input].name);
  }
  for (const auto& [name, value] : graph.outputs) {
    OPKILN_RETURN_IF_ERROR(VerifyName(name));
    if (!IsNode(graph, value)) return Invalid("output ", Quoted(name), " refers to no node");
    if (!results.insert(name).second) {
      return Invalid("output ", Quoted(name), " repeats another output or an assigned input");
    }
    if (const auto input = inputs.find(name); input != inputs.end() && input->second != value) {
      return Invalid("output ", Quoted(name), " has the name of an input");
    }
  }
  if (results.empty()) return Invalid("the graph has no output and assigns to no input");
  return absl::OkStatus();
}

}  // namespace

absl::Status VerifyAnySize(const Graph& graph) {
  OPKILN_RETURN_IF_ERROR(VerifyNodes(graph.nodes));
  OPKILN_RETURN_IF_ERROR(VerifyInputList(graph));
  OPKILN_RETURN_IF_ERROR(VerifyDimensions(graph));
  OPKILN_RETURN_IF_ERROR(VerifyAssignments(graph));
  OPKILN_RETURN_IF_ERROR(VerifyPreconditions(graph));
  return VerifyOutputsAndNames(graph);
}

absl::Status Verify(const Graph& graph) {
  if (graph.nodes.size() > kMaxExpandedNodes) {
    return Invalid(graph.nodes.size(), " primitives are over the limit of ", kMaxExpandedNodes);
  }
  if (graph.outputs.size() > kMaxOutputs) {
    return Invalid(graph.outputs.size(), " outputs are over the limit of ", kMaxOutputs);
  }
  size_t constants = 0;
  for (const Node& node : graph.nodes) constants += node.attributes.elements.size();
  if (constants > kMaxTableElements) {
    return Invalid("tables of ", constants, " elements in all are over the limit of ",
                   kMaxTableElements);
  }
  return VerifyAnySize(graph);
}

}  // namespace opkiln
