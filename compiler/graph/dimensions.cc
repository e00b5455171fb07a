#include "compiler/graph/dimensions.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <set>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/numeric/int128.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/preconditions.h"
#include "compiler/graph/spelling.h"
#include "compiler/graph/verify.h"

namespace opkiln {

namespace {

absl::int128 Clamped(absl::int128 value, int64_t limit) {
  return std::clamp<absl::int128>(value, -limit, limit);
}

absl::int128 WideValueAt(const Extent& extent, const DimensionValues& values);

absl::int128 WideValueAt(const Symbol& symbol, const DimensionValues& values) {
  const Derivation* const derivation = symbol.derivation();
  if (derivation == nullptr) return values.at(symbol.name());
  std::vector<absl::int128> operands;
  for (const Extent& operand : derivation->operands)
    operands.push_back(WideValueAt(operand, values));
  if (derivation->kind == Derivation::Kind::kMin) return std::min(operands[0], operands[1]);
  if (derivation->kind == Derivation::Kind::kQuotient)
    return operands[1] == 0 ? 0 : operands[0] / operands[1];
  return std::accumulate(operands.begin(), operands.end(), absl::int128(0));
}

absl::int128 WideValueAt(const Extent& extent, const DimensionValues& values) {
  constexpr int64_t kLimit = int64_t{1} << 62;
  absl::int128 product = extent.factor();
  for (const Symbol& symbol : extent.dimensions())
    product = Clamped(product * Clamped(WideValueAt(symbol, values), kLimit), kLimit);
  return product;
}

}  // namespace

int64_t ValueAt(const Extent& extent, const DimensionValues& values) {
  return extent.is_static()
             ? extent.value()
             : static_cast<int64_t>(Clamped(WideValueAt(extent, values), kMaxElements + 1));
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
  visit(node.attributes.start);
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
  const std::vector<Precondition> preconditions = PreconditionsOnShapes(graph);
  graph.preconditions.clear();
  for (const Precondition& precondition : preconditions)
    OPKILN_RETURN_IF_ERROR(CheckPrecondition(precondition, ValueAt(precondition.extent, values)));
  for (Node& node : graph.nodes)
    ForEachExtent(node, [&](Extent& extent) { extent = ValueAt(extent, values); });
  OPKILN_RETURN_IF_ERROR(VerifyAnySize(graph));
  return graph;
}

}  // namespace opkiln
