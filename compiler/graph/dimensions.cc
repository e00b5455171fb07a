#include "compiler/graph/dimensions.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/numeric/int128.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/spelling.h"
#include "compiler/graph/verify.h"

namespace opkiln {

int64_t ValueAt(const Extent& extent, const DimensionValues& values) {
  absl::int128 product = extent.factor();
  for (const std::string& name : extent.dimensions())
    product = std::min<absl::int128>(product * values.at(name), kMaxElements + 1);
  return static_cast<int64_t>(product);
}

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

absl::Status CheckPrecondition(const Precondition& precondition, int64_t value) {
  const auto& [extent, least, most, reason] = precondition;
  if (value >= least && value <= most) return absl::OkStatus();
  return Invalid(extent.is_static() ? "an extent" : extent.ToString(), " is ", value,
                 ", but must be at ", value < least ? "least " : "most ",
                 value < least ? least : most, ", since ", reason);
}

std::vector<Precondition> LaunchPreconditions(const Graph& graph) {
  std::set<Precondition> all(graph.preconditions.begin(), graph.preconditions.end());
  for (const Node& node : graph.nodes) {
    const Attributes& attributes = node.attributes;
    const Extent count = node.op == Op::kSize ? attributes.length : ElementCount(node.type.shape);
    if (!count.is_static())
      all.insert({count, 0, kMaxElements, "a tensor has at most 2^40 elements"});
    if (node.op == Op::kWindow && !attributes.length.is_static()) {
      all.insert({attributes.length, 0, kMaxElements / std::abs(attributes.step) + 1,
                  "a window's steps span at most 2^40 elements"});
    }
  }
  return {all.begin(), all.end()};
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
  for (const Precondition& precondition : std::exchange(graph.preconditions, {}))
    OPKILN_RETURN_IF_ERROR(CheckPrecondition(precondition, ValueAt(precondition.extent, values)));
  for (Node& node : graph.nodes)
    ForEachExtent(node, [&](Extent& extent) { extent = ValueAt(extent, values); });
  OPKILN_RETURN_IF_ERROR(VerifyAnySize(graph));
  return graph;
}

}  // namespace opkiln
