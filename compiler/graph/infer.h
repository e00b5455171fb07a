// The typing rules, shared by the builder and the verifier.

#ifndef OPKILN_COMPILER_GRAPH_INFER_H_
#define OPKILN_COMPILER_GRAPH_INFER_H_

#include <optional>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace opkiln {

// By NumPy's rules. Nothing if the shapes do not broadcast.
std::optional<Shape> BroadcastShapes(Shape a, Shape b);

// Rank and size are within the limits. Zeros and dimensions count as 1, so that no product of some
// of an accepted shape's extents overflows.
absl::Status CheckShape(const Shape& shape);

// The type of `node`, whose operands must be among `earlier`. Reads of `node.type` only what the
// operator leaves open: all of it for a source, a cast's dtype, a broadcast's or reshape's shape.
// An error states the rule and the values, and leaves naming the node to the caller.
absl::StatusOr<TensorType> InferType(const Node& node, std::span<const Node> earlier);

// Whether a scatter has an index for each update, and not one for each slice across its axis.
bool HasIndexPerUpdate(const Node& scatter, std::span<const Node> earlier);

// "node 'y' (add)", or just "add" for one without a name.
std::string DescribeNode(const Node& node);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_INFER_H_
