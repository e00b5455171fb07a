// Decides which of a graph's values are recomputed wherever they are used, and which are computed
// once. The former is the default: it is what keeps intermediates out of memory.

#ifndef OPKILN_COMPILER_FUSION_INLINING_H_
#define OPKILN_COMPILER_FUSION_INLINING_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/fusion/index_map.h"
#include "compiler/fusion/policy.h"
#include "compiler/graph/attention_pattern.h"
#include "compiler/graph/graph.h"
#include "compiler/scalar/scalar_op.h"

namespace opkiln {

// A node as seen from a kernel: `map` sends the kernel's positions to the node's.
using NodeUse = std::pair<NodeId, IndexMap>;

// Whether a node's value is in memory before any kernel runs.
constexpr bool IsGiven(Op op) { return op == Op::kInput || op == Op::kTable; }
// How a reduction, a scan or a scatter joins its elements. Nothing for any other operator.
std::optional<Combiner> CombinerIn(Op op);

// The elements that computing a node visits: a reduction's operand, a scatter's updates, a
// contraction's terms, or else the node's own.
Shape DomainOf(const Graph& graph, NodeId id);

// Where each element of a reduction's operand goes in the result. For a scan, the row that it is
// in.
IndexMap ReductionMap(const Graph& graph, const Node& reduction);

class Inlining {
 public:
  // `graph` has been through the graph passes, and must outlive this.
  Inlining(const Graph& graph, const FusionPolicy& policy);

  const Graph& graph() const { return graph_; }
  const AttentionPatterns& attention() const { return attention_; }

  // Users read a leaf's result and do not look inside: a given value, a reduction, a scan, a
  // scatter, a contraction, or a value that is stored for the reason that WhyStored gives.
  bool IsLeaf(NodeId id) const;
  bool IsComputedLeaf(NodeId id) const { return IsLeaf(id) && !IsGiven(graph_.nodes[id].op); }
  std::string_view WhyStored(NodeId id) const { return nodes_[id].why_stored; }
  // Whether it is stored only for later kernels, so that its own kernel may still use it.
  bool IsStoredForLater(NodeId id) const { return nodes_[id].is_stored_for_later; }
  // Whether it is a place, with only other places and an empty tensor below it.
  bool IsPartOfConcat(NodeId id) const { return nodes_[id].is_part_of_concat; }

  // The boundaries that a domain needs for computing this node, leaf or not, from the leaves below
  // it.
  const AxisBoundaries& BoundariesToCompute(NodeId id) const { return nodes_[id].boundaries; }

  // The operand at `position` of a used node, seen from the same kernel. For a scatter's base, the
  // map is where an index of zero would send each update.
  NodeUse OperandOf(const NodeUse& use, size_t position) const;

  // `top` and all that is inlined into it, down to and including the leaves. Looks inside `top`
  // even if it is a leaf, unless it is an input. A scatter's base is no part of its producers.
  std::vector<NodeUse> FusedProducers(const NodeUse& top) const;

 private:
  struct NodeFacts {
    std::vector<IndexMap> operand_maps;
    AxisBoundaries boundaries;
    int64_t producers_bound = 1;
    NodeId last_user = 0;
    int64_t users = 0;  // With those of its views.
    bool is_result = false;
    // The most contractions on a path from an input, to here and to the users.
    int contractions = 0;
    int contractions_of_users = 0;
    // The changes of reduced axes on a path from the last stored value, and the last reduction
    // there.
    int recomputed_passes = 0;
    std::optional<NodeId> last_reduction;
    std::string_view why_stored;
    bool is_stored_for_later = false;
    bool is_part_of_concat = false;
  };

  void FindUsers();
  void FindBoundaries(NodeId id);
  void BoundProducers(NodeId id);
  void StoreSharedParts(NodeId id, std::vector<NodeUse> producers);
  void StoreIfCopiesAreLarge(NodeId id, int64_t max_size);
  void StoreRepeatedOperands(NodeId id, const FusionPolicy& policy);
  void StoreForLater(NodeId id, std::string_view reason);
  void ChoosePrologue(NodeId contraction, size_t position);
  bool IsCostlyPrologue(NodeId operand, bool is_packed_once) const;
  void StoreForUsersOfScores(NodeId id);
  void StoreCostlyMasks(NodeId id);
  void StoreAcrossContractions(NodeId id);
  void StoreAcrossReductions(NodeId id);

  const Graph& graph_;
  const AttentionPatterns attention_;
  std::vector<NodeFacts> nodes_;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_FUSION_INLINING_H_
