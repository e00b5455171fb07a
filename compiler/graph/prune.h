// Finding the nodes that a graph does not need.

#ifndef OPKILN_COMPILER_GRAPH_PRUNE_H_
#define OPKILN_COMPILER_GRAPH_PRUNE_H_

#include <cstdint>
#include <tuple>
#include <vector>

#include "compiler/graph/graph.h"

namespace opkiln {

// Everything about a node but its operands and its name. Ordered and hashable.
using ShapeKey = std::vector<Extent::SortKey>;
using NodeLabel = std::tuple<Op, DType, ShapeKey, std::vector<int>, bool, uint64_t, Extent::SortKey,
                             int64_t, Extent::SortKey, ShapeKey, std::vector<uint64_t>>;
NodeLabel LabelOf(const Node& node);

// Nodes with equal keys have equal values, unless they are inputs.
using NodeKey = std::tuple<NodeLabel, std::vector<NodeId>>;
NodeKey KeyOf(const Node& node);

// The values of the outputs, then of the assignments.
std::vector<NodeId> ResultsOf(const Graph& graph);

// Keeps the inputs and what the results depend on, with one node per key. Keeps every order.
Graph Prune(const Graph& graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_PRUNE_H_
