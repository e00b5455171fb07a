// Forms of a graph that several stages must recognise alike.

#ifndef OPKILN_COMPILER_GRAPH_PATTERNS_H_
#define OPKILN_COMPILER_GRAPH_PATTERNS_H_

#include <vector>

#include "compiler/graph/graph.h"

namespace opkiln {

// Whether a value is `select(condition, x, 0)`, seen through any views and casts.
bool IsMasked(const Graph& graph, NodeId id);

// Whether a value is an unfold, seen through any views and windows. It is then likely several times
// as large as its source, and should never be stored.
bool IsUnfolded(const Graph& graph, NodeId id);

// The permutation from [batch, channels, positions...] to [batch, positions..., channels], or back.
std::vector<int> ChannelsLastOrder(size_t rank, bool is_inverse = false);

// The permutation that transposes each matrix of a batch.
std::vector<int> LastTwoSwapped(size_t rank);
inline bool TransposesMatrices(const Node& node) {
  const size_t rank = node.type.shape.size();
  return node.op == Op::kTranspose && rank >= 2 && node.attributes.axes == LastTwoSwapped(rank);
}

// A reshaped value is the same bytes, so its operand's kernel can write them directly.
NodeId WithoutReshapes(const Graph& graph, NodeId id);

// If an assignment's value is its input after some scatters, those scatters in order. They can run
// in the input's own memory.
std::vector<NodeId> UpdatesInPlace(const Graph& graph, const Assignment& assignment);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_PATTERNS_H_
