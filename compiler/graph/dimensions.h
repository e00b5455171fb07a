// The named dimensions of a graph, which get their values at launch.

#ifndef OPKILN_COMPILER_GRAPH_DIMENSIONS_H_
#define OPKILN_COMPILER_GRAPH_DIMENSIONS_H_

#include <map>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace opkiln {

using DimensionValues = std::map<std::string, int64_t>;

// Those that stand alone as an extent or a stride of an input, in order of appearance. A verified
// graph has no others.
std::vector<std::string> DimensionsOf(const Graph& graph);

// Calls `visit` on each extent in the node's type and attributes.
void ForEachExtent(Node& node, absl::FunctionRef<void(Extent&)> visit);

// Notes the value of each dimension that stands alone in `declared`, unless it has one.
inline void LearnDimensions(const Shape& declared, std::span<const int64_t> actual,
                            DimensionValues& values) {
  for (size_t axis = 0; axis < declared.size() && axis < actual.size(); ++axis) {
    if (const std::string* name = declared[axis].AsDimension()) values.emplace(*name, actual[axis]);
  }
}

// Saturates just past the limit on elements, so that a check finds the excess. Requires a value for
// each of the extent's named dimensions.
int64_t ValueAt(const Extent& extent, const DimensionValues& values);

// The static graph in which each dimension has its value. INVALID_ARGUMENT if one is missing,
// unknown or negative, if a precondition fails, or if a tensor would pass the limit on elements.
absl::StatusOr<Graph> BindDimensions(Graph graph, const DimensionValues& values);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_DIMENSIONS_H_
