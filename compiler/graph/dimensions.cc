#include "compiler/graph/dimensions.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/numeric/int128.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/spelling.h"
#include "compiler/graph/verify.h"

namespace opkiln {

std::vector<std::string> DimensionsOf(const Graph& graph) {
  std::vector<std::string> names;
  absl::flat_hash_set<std::string> seen;
  for (const NodeId input : graph.inputs) {
    const Node& node = graph.nodes[input];
    for (const Shape* extents : {&node.type.shape, &node.attributes.strides}) {
      for (const Extent& extent : *extents) {
        const std::string* name = extent.AsDimension();
        if (name != nullptr && seen.insert(*name).second) names.push_back(*name);
      }
    }
  }
  return names;
}

void ForEachExtent(Node& node, absl::FunctionRef<void(Extent&)> visit) {
  for (Extent& extent : node.type.shape) visit(extent);
  for (Extent& stride : node.attributes.strides) visit(stride);
  visit(node.attributes.length);
}

absl::StatusOr<Graph> BindDimensions(Graph graph, const DimensionValues& values) {
  const std::vector<std::string> names = DimensionsOf(graph);
  for (const auto& [name, value] : values) {
    if (std::ranges::find(names, name) == names.end()) {
      return Invalid("the graph has no dimension ", Quoted(name), names.empty() ? "" : "; it has ",
                     absl::StrJoin(names, ", "));
    }
    if (value < 0) return Invalid("the dimension ", Quoted(name), " cannot be ", value);
  }
  for (const std::string& name : names) {
    if (!values.contains(name)) return Invalid("the dimension ", Quoted(name), " has no value");
  }
  for (Node& node : graph.nodes) {
    ForEachExtent(node, [&](Extent& extent) {
      // Saturates, so that the verifier finds the excess.
      absl::int128 product = extent.factor();
      for (const std::string& name : extent.dimensions()) {
        product = std::min<absl::int128>(product * values.at(name), kMaxElements + 1);
      }
      extent = static_cast<int64_t>(product);
    });
  }
  OPKILN_RETURN_IF_ERROR(VerifyAnySize(graph));
  return graph;
}

}  // namespace opkiln
