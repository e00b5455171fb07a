#include "compiler/graph/prune.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "compiler/graph/number.h"
#include "compiler/graph/op_table.h"

namespace opkiln {
namespace {

std::vector<bool> NeededNodes(const Graph& graph) {
  std::vector<bool> needed(graph.nodes.size());
  for (const NodeId id : graph.inputs) needed[id] = true;
  for (const NodeId id : ResultsOf(graph)) needed[id] = true;
  for (size_t id = graph.nodes.size(); id-- > 0;) {
    if (!needed[id]) continue;
    for (const NodeId operand : graph.nodes[id].operands) needed[operand] = true;
  }
  return needed;
}

}  // namespace

NodeLabel LabelOf(const Node& node) {
  const Attributes& attributes = node.attributes;
  const auto key_of = [](const Shape& shape) {
    ShapeKey key(shape.size());
    std::ranges::transform(shape, key.begin(), &Extent::sort_key);
    return key;
  };
  return {node.op,
          node.type.dtype,
          key_of(node.type.shape),
          attributes.axes,
          attributes.keep_dims,
          ScalarBits(attributes.value),
          attributes.start.sort_key(),
          attributes.step,
          attributes.length.sort_key(),
          key_of(attributes.strides),
          attributes.elements};
}

NodeKey KeyOf(const Node& node) {
  std::vector<NodeId> operands = node.operands;
  if (InfoOf(node.op).commutative) std::ranges::sort(operands);
  return {LabelOf(node), std::move(operands)};
}

std::vector<NodeId> ResultsOf(const Graph& graph) {
  std::vector<NodeId> results;
  results.reserve(graph.outputs.size() + graph.assignments.size());
  for (const Output& output : graph.outputs) results.push_back(output.value);
  for (const Assignment& assignment : graph.assignments) results.push_back(assignment.value);
  return results;
}

Graph Prune(const Graph& graph) {
  const std::vector<bool> needed = NeededNodes(graph);
  Graph pruned = {.preconditions = graph.preconditions};
  std::vector<NodeId> moved(graph.nodes.size());
  absl::flat_hash_map<NodeKey, NodeId> seen;
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    if (!needed[id]) continue;
    Node node = graph.nodes[id];
    for (NodeId& operand : node.operands) operand = moved[operand];
    const auto next = static_cast<NodeId>(pruned.nodes.size());
    moved[id] = node.op == Op::kInput ? next : seen.try_emplace(KeyOf(node), next).first->second;
    if (moved[id] == next) pruned.nodes.push_back(std::move(node));
  }
  for (const NodeId input : graph.inputs) pruned.inputs.push_back(moved[input]);
  for (const auto& [name, value] : graph.outputs) pruned.outputs.push_back({name, moved[value]});
  for (const auto& [input, value] : graph.assignments) {
    pruned.assignments.push_back({moved[input], moved[value]});
  }
  return pruned;
}

}  // namespace opkiln
