#include "compiler/graph/canonical.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/graph/dimensions.h"
#include "compiler/graph/extent_arithmetic.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/partition.h"
#include "compiler/graph/prune.h"
#include "compiler/graph/text.h"

namespace opkiln {
namespace {

// What is left of an extent without the names of its dimensions.
Extent Anonymous(const Extent& extent) {
  Extent anonymous = extent.factor();
  for (const Symbol& symbol : extent.dimensions()) {
    std::vector<std::string> parts;
    if (const Derivation* const derivation = symbol.derivation()) {
      for (const Extent& operand : derivation->operands)
        parts.push_back(Anonymous(operand).ToString());
      if (derivation->kind != Derivation::Kind::kQuotient) std::ranges::sort(parts);
      parts.push_back(absl::StrCat(derivation->kind, ";"));
    }
    anonymous *= Extent::Dimension(absl::StrJoin(parts, ","));
  }
  return anonymous;
}

// The named dimensions in an extent, and how much each counts there: its power, if it is a factor.
// Within a derived dimension, it counts by the coefficient of its term.
void WeighDimensions(const Extent& extent, uint32_t weight,
                     std::map<std::string, uint32_t>& weights) {
  constexpr uint32_t kPerLevel = 31;
  for (const Symbol& symbol : extent.dimensions()) {
    if (symbol.derivation() == nullptr) {
      weights[symbol.name()] += weight;
      continue;
    }
    for (const Extent& operand : symbol.derivation()->operands)
      WeighDimensions(operand, weight * kPerLevel + static_cast<uint32_t>(operand.factor()),
                      weights);
  }
}

// Two nodes share a colour if they are the value of equally many outputs, and have one label but
// for the names of dimensions. The dimensions follow the nodes, in a colour of their own.
std::vector<int> Colours(const Graph& graph) {
  std::vector<int> outputs(graph.nodes.size());
  for (const Output& output : graph.outputs) ++outputs[output.value];
  std::map<std::pair<NodeLabel, int>, std::vector<size_t>> groups;
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    Node anonymous = graph.nodes[id];
    ForEachExtent(anonymous, [](Extent& extent) { extent = Anonymous(extent); });
    groups[{LabelOf(anonymous), outputs[id]}].push_back(id);
  }
  std::vector<int> colours(graph.nodes.size());
  int colour = 0;
  for (const auto& [description, members] : groups) {
    for (const size_t id : members) colours[id] = colour;
    ++colour;
  }
  colours.resize(colours.size() + DimensionsOf(graph).size(), colour);
  return colours;
}

// From each node to its dimensions, labelled by the extent that has them and by their weight.
void AddDimensionEdges(const Graph& graph, std::vector<LabelledEdge>& edges) {
  constexpr int kLabelsPerExtent = 1 << 16;
  absl::flat_hash_map<std::string, int> vertices;
  for (const std::string& name : DimensionsOf(graph)) {
    vertices.emplace(name, static_cast<int>(graph.nodes.size() + vertices.size()));
  }
  for (NodeId id = 0; !vertices.empty() && id < std::ssize(graph.nodes); ++id) {
    Node node = graph.nodes[id];
    int label = 0;
    ForEachExtent(node, [&](const Extent& extent) {
      label += kLabelsPerExtent;
      std::map<std::string, uint32_t> weights;
      WeighDimensions(extent, 1, weights);
      for (const auto& [name, weight] : weights)
        edges.push_back(
            {id, vertices.at(name), label + static_cast<int>(weight % kLabelsPerExtent)});
    });
  }
}

void NumberDimensions(Graph& graph) {
  absl::flat_hash_map<std::string, std::string> numbered;
  for (const std::string& name : DimensionsOf(graph)) {
    numbered.emplace(name, absl::StrCat("d", numbered.size()));
  }
  absl::flat_hash_map<Extent, Extent> renamed;
  const auto rename = [&](Extent& extent) {
    if (extent.is_static()) return;
    const auto [entry, is_new] = renamed.try_emplace(extent);
    if (is_new)
      entry->second = Substitute(
          extent, [&](const std::string& name) { return Extent::Dimension(numbered.at(name)); });
    extent = entry->second;
  };
  for (Node& node : graph.nodes) ForEachExtent(node, rename);
  std::set<Precondition> distinct;
  for (Precondition& precondition : graph.preconditions) {
    rename(precondition.extent);
    distinct.insert(std::move(precondition));
  }
  graph.preconditions.assign(distinct.begin(), distinct.end());
}

std::vector<LabelledEdge> Edges(const Graph& graph) {
  std::vector<LabelledEdge> edges;
  for (const auto& [input, value] : graph.assignments) edges.push_back({input, value, 0});
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    for (int i = 0; i < std::ssize(node.operands); ++i) {
      edges.push_back({id, node.operands[i], InfoOf(node.op).commutative ? 1 : 1 + i});
    }
  }
  AddDimensionEdges(graph, edges);
  return edges;
}

// The positions in `nodes`, ordered by the rank of what stands there.
std::vector<int> ByRank(const std::vector<NodeId>& nodes, const std::vector<int>& ranks) {
  std::vector<int> positions(nodes.size());
  std::iota(positions.begin(), positions.end(), 0);
  std::ranges::stable_sort(positions, {}, [&](int position) { return ranks[nodes[position]]; });
  return positions;
}

// Copies nodes to another graph depth first, which keeps each value near its users.
class NodeCopier {
 public:
  NodeCopier(const Graph& from, Graph& to) : from_(from), to_(to), moved_(from.nodes.size(), -1) {}

  NodeId Copy(NodeId root) {
    std::vector<NodeId> pending = {root};
    while (moved_[root] < 0) {
      const Node& node = from_.nodes[pending.back()];
      const auto missing =
          std::ranges::find_if(node.operands, [&](NodeId id) { return moved_[id] < 0; });
      if (missing != node.operands.end()) {
        pending.push_back(*missing);
        continue;
      }
      moved_[pending.back()] = static_cast<NodeId>(to_.nodes.size());
      pending.pop_back();
      Node& copy = to_.nodes.emplace_back(node);
      copy.name.clear();
      for (NodeId& operand : copy.operands) operand = moved_[operand];
    }
    return moved_[root];
  }

 private:
  const Graph& from_;
  Graph& to_;
  std::vector<NodeId> moved_;
};

}  // namespace

CanonicalGraph Canonicalize(const Graph& graph) {
  Graph pruned = Prune(graph);
  const std::vector<int> ranks = RankVertices(Colours(pruned), Edges(pruned));
  const auto rank_of = [&](NodeId id) { return ranks[id]; };
  for (Node& node : pruned.nodes) {
    if (InfoOf(node.op).commutative) std::ranges::sort(node.operands, {}, rank_of);
  }
  std::ranges::sort(pruned.assignments, {}, [&](const Assignment& a) { return ranks[a.input]; });

  CanonicalGraph result = {.input_slots = std::vector<int>(pruned.inputs.size()),
                           .output_slots = std::vector<int>(pruned.outputs.size())};
  Graph& canonical = result.graph;
  NodeCopier copier(pruned, canonical);
  int slot = 0;
  for (const int position : ByRank(pruned.inputs, ranks)) {
    canonical.inputs.push_back(copier.Copy(pruned.inputs[position]));
    canonical.nodes.back().name = absl::StrCat("arg", slot);
    result.input_slots[position] = slot++;
  }
  std::vector<NodeId> outputs = ResultsOf(pruned);
  outputs.resize(pruned.outputs.size());
  for (const int position : ByRank(outputs, ranks)) {
    canonical.outputs.push_back({absl::StrCat("arg", slot), copier.Copy(outputs[position])});
    result.output_slots[position] = slot++;
  }
  for (const auto& [input, value] : pruned.assignments) {
    canonical.assignments.push_back({copier.Copy(input), copier.Copy(value)});
  }
  canonical.preconditions = std::move(pruned.preconditions);
  NumberDimensions(canonical);
  result.bytes = PrintGraph(canonical);
  return result;
}

}  // namespace opkiln
