// Orders the vertices of a graph by its structure alone.

#ifndef OPKILN_COMPILER_GRAPH_PARTITION_H_
#define OPKILN_COMPILER_GRAPH_PARTITION_H_

#include <vector>

namespace opkiln {

struct LabelledEdge {
  int from = 0;
  int to = 0;
  int label = 0;
};

// Returns a distinct rank for each vertex, given its colour. Renumbering the vertices or reordering
// the edges gives the same ranks up to a symmetry of the graph, except in highly regular graphs
// whose vertices look alike from everywhere and still differ, such as rings of six and of three
// that are all joined to one hub. Takes O(E log^2 V).
std::vector<int> RankVertices(const std::vector<int>& colours,
                              const std::vector<LabelledEdge>& edges);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_PARTITION_H_
