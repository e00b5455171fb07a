#include "compiler/ops/backward.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/status_macros.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/prune.h"
#include "compiler/graph/spelling.h"
#include "compiler/ops/reverse_pass.h"

namespace opkiln {
namespace {

// Gives out names that differ from those of a graph's inputs and outputs, and from each other.
class UnusedNames {
 public:
  explicit UnusedNames(const Graph& graph) {
    for (const NodeId input : graph.inputs) taken_.insert(graph.nodes[input].name);
    for (const Output& output : graph.outputs) taken_.insert(output.name);
  }

  std::string Like(const std::string& wanted) {
    std::string name = wanted;
    while (!taken_.insert(name).second) name = absl::StrCat(wanted, ".", ++suffix_);
    return name;
  }

 private:
  absl::flat_hash_set<std::string> taken_;
  int suffix_ = 0;
};

bool IsCostlyToRepeat(const Node& node) {
  const OpKind kind = InfoOf(node.op).kind;
  return kind == OpKind::kReduction || kind == OpKind::kContraction || kind == OpKind::kScan ||
         IsScatter(node.op);
}

}  // namespace

absl::StatusOr<std::vector<int>> DifferentiatedInputs(const Graph& graph,
                                                      std::span<const std::string> names) {
  absl::flat_hash_map<std::string_view, int> position_of;
  std::vector<int> positions;
  for (int i = 0; i < std::ssize(graph.inputs); ++i) {
    const Node& input = graph.nodes[graph.inputs[i]];
    position_of[input.name] = i;
    if (names.empty() && IsFloat(input.type.dtype)) positions.push_back(i);
  }
  for (const std::string& name : names) {
    const auto found = position_of.extract(name);
    if (found.empty()) return Invalid(Quoted(name), " is not an input, or is named twice");
    positions.push_back(found.mapped());
  }
  if (positions.empty()) return Invalid("no input is a float, and only floats have gradients");
  return positions;
}

absl::StatusOr<Graph> Backward(const Graph& graph, std::span<const int> positions) {
  if (!graph.assignments.empty()) {
    return Invalid("the assignment to ", Quoted(graph.nodes[graph.assignments[0].input].name),
                   " has no gradient; make its value an output");
  }
  Graph without_outputs = graph;
  without_outputs.outputs.clear();
  GraphBuilder builder(std::move(without_outputs));
  UnusedNames names(graph);
  std::vector<ops::Seed> seeds;
  for (const auto& [name, value] : graph.outputs) {
    const TensorType& type = graph.nodes[value].type;
    if (!IsFloat(type.dtype)) continue;
    seeds.push_back({{builder, value}, {builder, builder.Input(names.Like("grad." + name), type)}});
  }
  if (seeds.empty()) {
    const Output& first = graph.outputs.at(0);
    return Invalid("the output ", Quoted(first.name), " is ",
                   DTypeName(graph.nodes[first.value].type.dtype),
                   ", and only floats have gradients");
  }
  std::vector<ops::Value> sources;
  for (const int position : positions) {
    const Node& input = graph.nodes[graph.inputs.at(position)];
    if (!IsFloat(input.type.dtype)) {
      return Invalid("the input ", Quoted(input.name), " is ", DTypeName(input.type.dtype),
                     ", and only floats have gradients");
    }
    sources.emplace_back(builder, graph.inputs[position]);
  }
  const std::vector<ops::Value> gradients = ops::Gradients(seeds, sources);
  for (size_t i = 0; i < sources.size(); ++i)
    builder.AddOutput(names.Like("grad." + graph.nodes[sources[i].id()].name), gradients[i].id());
  return std::move(builder).Build();
}

absl::StatusOr<ForwardAndBackward> SplitBackward(const Graph& graph,
                                                 std::span<const int> positions) {
  ForwardAndBackward pair = {.forward = graph};
  OPKILN_ASSIGN_OR_RETURN(pair.backward, Backward(graph, positions));
  Graph& backward = pair.backward;
  UnusedNames names(backward);
  absl::flat_hash_map<NodeId, int> output_of;
  for (int i = 0; i < std::ssize(graph.outputs); ++i) output_of.emplace(graph.outputs[i].value, i);

  std::vector<bool> is_needed(backward.nodes.size());
  for (const NodeId result : ResultsOf(backward)) is_needed[result] = true;
  for (auto id = static_cast<NodeId>(backward.nodes.size()) - 1; id >= 0; --id) {
    if (!is_needed[id]) continue;
    Node& node = backward.nodes[id];
    // Storing a value of a half type would round it.
    const bool may_save =
        id < std::ssize(graph.nodes) && !node.operands.empty() && !IsHalf(node.type.dtype);
    if (may_save && (output_of.contains(id) || IsCostlyToRepeat(node))) {
      node = {.op = Op::kInput, .type = node.type, .name = names.Like("saved")};
      backward.inputs.push_back(id);
      const auto [output, is_new] = output_of.emplace(id, pair.forward.outputs.size());
      if (is_new) pair.forward.outputs.push_back({node.name, id});
      pair.saved.push_back(output->second);
    }
    for (const NodeId operand : node.operands) is_needed[operand] = true;
  }
  return pair;
}

}  // namespace opkiln
