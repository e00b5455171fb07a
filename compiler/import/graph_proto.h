// Between the graph IR and the Graph message.

#ifndef OPKILN_COMPILER_IMPORT_GRAPH_PROTO_H_
#define OPKILN_COMPILER_IMPORT_GRAPH_PROTO_H_

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/limits.h"
#include "opkiln/v1/graph.pb.h"

namespace opkiln {

// Returns a verified graph, or INVALID_ARGUMENT. Unknown fields are refused, since a field that is
// ignored could change the meaning without changing the key.
absl::StatusOr<Graph> FromProto(const v1::Graph& message,
                                ExpansionLimits limits = ExpansionLimits::kFull);

// `graph` must be verified.
v1::Graph ToProto(const Graph& graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_IMPORT_GRAPH_PROTO_H_
