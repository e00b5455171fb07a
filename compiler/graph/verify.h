#ifndef OPKILN_COMPILER_GRAPH_VERIFY_H_
#define OPKILN_COMPILER_GRAPH_VERIFY_H_

#include "absl/status/status.h"
#include "compiler/graph/graph.h"

namespace opkiln {

// Checks the rules of graph.h and op.h and the limits of limits.h, in linear time. Inputs and
// outputs need distinct names, except that an output may copy an unassigned input under its name.
// The error is INVALID_ARGUMENT and names the node, the rule and the values.
absl::Status Verify(const Graph& graph);

// The same without the limit on nodes, which a pass may take a graph past.
absl::Status VerifyAnySize(const Graph& graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_VERIFY_H_
