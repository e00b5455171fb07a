// Finds attention in a graph, however it was written: matrix products give scores, elementwise work
// and reductions of rows make a softmax of them, and further products consume what results. A
// backward pass that computes its scores again has that form too.
//
// This only guides the passes and fusion. fusion/attention_kernels.h decides what is legal.

#ifndef OPKILN_COMPILER_GRAPH_ATTENTION_PATTERN_H_
#define OPKILN_COMPILER_GRAPH_ATTENTION_PATTERN_H_

#include <cstdint>
#include <span>
#include <vector>

#include "compiler/graph/graph.h"

namespace opkiln {

enum class AttentionRole : uint8_t {
  kNone,
  kScores,    // A product over the head size, with a result of [batch..., queries, keys].
  kPerScore,  // Computed from scores at the same position, or a transposed view of such a value.
  kPerRow,    // Computed from a row of them.
  kProduct,   // Of a per-score value, over the keys or over the queries.
};

class AttentionPatterns {
 public:
  // Finds none.
  AttentionPatterns() = default;
  explicit AttentionPatterns(const Graph& graph);

  AttentionRole RoleOf(NodeId id) const {
    return roles_.empty() ? AttentionRole::kNone : roles_[id];
  }
  bool IsBetweenProducts(NodeId id) const {
    return RoleOf(id) == AttentionRole::kPerScore || RoleOf(id) == AttentionRole::kPerRow;
  }
  // For each attention, the nodes between its products.
  std::span<const std::vector<NodeId>> softmaxes() const { return softmaxes_; }

 private:
  std::vector<AttentionRole> roles_;  // By node.
  std::vector<std::vector<NodeId>> softmaxes_;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_ATTENTION_PATTERN_H_
