#ifndef OPKILN_COMPILER_GRAPH_CANONICAL_H_
#define OPKILN_COMPILER_GRAPH_CANONICAL_H_

#include <string>
#include <vector>

#include "compiler/graph/graph.h"

namespace opkiln {

struct CanonicalGraph {
  Graph graph;
  // `graph` in full, in the versioned text form: what the key hashes and what travels to a worker.
  std::string bytes;
  // The argument slot of the request's i-th input or output. Outputs' slots follow all inputs'.
  std::vector<int> input_slots;
  std::vector<int> output_slots;
};

// Brings a verified graph to a form that does not depend on names, on dead or repeated nodes, or on
// the order of inputs, outputs, assignments and independent nodes. Unused inputs keep a slot.
// Dimensions become d0, d1, ..., in the order in which `DimensionsOf` lists them for the new graph.
// Graphs that compute different things never share `bytes`.
CanonicalGraph Canonicalize(const Graph& graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_CANONICAL_H_
