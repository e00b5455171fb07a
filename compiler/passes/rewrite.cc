#include "compiler/passes/rewrite.h"

#include <map>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "compiler/graph/prune.h"

namespace opkiln {

Graph Rewrite(const Graph& graph, GraphBuilder& builder, const std::function<NodeId(Node)>& replace,
              const std::function<NodeId(NodeId, DType)>& store) {
  const auto replace_any = [&](NodeId /*id*/, Node node) {
    return node.op == Op::kInput ? builder.Add(std::move(node)) : replace(std::move(node));
  };
  return RewriteById(graph, builder, replace_any, store);
}

Graph RewriteById(const Graph& graph, GraphBuilder& builder,
                  const std::function<NodeId(NodeId, Node)>& replace,
                  const std::function<NodeId(NodeId, DType)>& store) {
  std::vector<NodeId> moved(graph.nodes.size());
  // What stands for an input's value may be more than the input itself.
  std::map<NodeId, NodeId> inputs;
  for (const NodeId input : graph.inputs) {
    moved[input] = replace(input, graph.nodes[input]);
    inputs[input] = builder.graph().inputs.back();
  }
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (graph.nodes[id].op == Op::kInput) continue;
    Node node = graph.nodes[id];
    for (NodeId& operand : node.operands) operand = moved[operand];
    moved[id] = replace(id, std::move(node));
    CHECK_OK(builder.status());
    builder.SuggestName(moved[id], graph.nodes[id].name);
  }
  const auto result = [&](NodeId id) {
    return store ? store(moved[id], graph.nodes[id].type.dtype) : moved[id];
  };
  for (const Precondition& precondition : graph.preconditions) builder.Require(precondition);
  for (const auto& [name, value] : graph.outputs) builder.AddOutput(name, result(value));
  for (const auto& [input, value] : graph.assignments)
    builder.Assign(inputs.at(input), result(value));
  CHECK_OK(builder.status());
  return Prune(builder.graph());
}

}  // namespace opkiln
