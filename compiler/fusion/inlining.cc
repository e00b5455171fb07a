#include "compiler/fusion/inlining.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "compiler/fusion/contraction.h"
#include "compiler/graph/infer.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/patterns.h"
#include "compiler/graph/prune.h"
#include "compiler/interpreter/element.h"
#include "compiler/scalar/lower_op.h"

namespace opkiln {
namespace {

// Bounds the code of one kernel, and with it the work per node, so compile time stays linear.
constexpr int64_t kMaxProducers = 160;
// A shared value is computed again in each user's kernel only if it is as small as the first, or
// all its copies are as small as the second.
constexpr int64_t kMaxSharedProducers = 16;
constexpr int64_t kMaxSizeOfCopies = 4 * kMaxProducers;

// Precomputing per-column values pays from about here.
constexpr int64_t kMinRepeats = 16;
constexpr int64_t kMinRepeatedOps = 4;
// A product packs each operand several times, so only this much arithmetic goes with it.
constexpr int64_t kMaxPrologueOps = 8;
// A value is stored once this many passes over other axes lie between it and memory.
constexpr int kMaxRecomputedPasses = 3;
constexpr int64_t kMinElementsToStore = 1024;

bool IsView(Op op) { return op == Op::kBroadcast || op == Op::kReshape || op == Op::kTranspose; }

bool IsSlow(Op op) { return op == Op::kDiv || op == Op::kSqrt || IsElementary(op); }

// A reduction, a scan or a scatter.
bool Accumulates(Op op) { return IsScatter(op) || InfoOf(op).combiner; }

size_t FirstInlinedOperand(Op op) { return IsScatter(op) ? 1 : 0; }

// The strides in a scatter's base or indices of the axes of its updates.
Shape ScatterStrides(const Graph& graph, const Node& node, size_t position) {
  if (node.op == Op::kPlace)
    return position == 0 ? node.attributes.strides : Shape(node.attributes.strides.size(), 0);
  const Shape index_strides = DenseStrides(graph.nodes[node.operands[1]].type.shape);
  const Shape indices = position == 1 ? index_strides : Shape(index_strides.size(), 0);
  Shape strides = position == 0 ? DenseStrides(node.type.shape) : Shape(node.type.shape.size(), 0);
  const int axis = node.attributes.axes[0];
  if (HasIndexPerUpdate(node, graph.nodes)) {
    strides[axis] = 0;
    return position == 0 ? strides : index_strides;
  }
  strides.insert(strides.erase(strides.begin() + axis), indices.begin(), indices.end());
  return strides;
}

// From the positions of the domain in which a node is computed to those of an operand.
IndexMap OperandMap(const Graph& graph, NodeId id, size_t position) {
  const Node& node = graph.nodes[id];
  if (node.op == Op::kContract) return ContractionDomain(graph, node).OperandMap(position);
  const Shape shape = DomainOf(graph, id);
  const Shape& operand = graph.nodes[node.operands[position]].type.shape;
  if (node.op == Op::kReshape) return IndexMap::Identity(ElementCount(operand));
  if (node.op == Op::kFetch && position == 0)
    return IndexMap::Strided(shape, node.attributes.strides);
  if (IsScatter(node.op) && position < 2)
    return IndexMap::Strided(shape, ScatterStrides(graph, node, position));

  const Shape dense = DenseStrides(operand);
  Shape strides(shape.size(), 0);
  const size_t missing = shape.size() - operand.size();
  for (size_t axis = 0; axis < operand.size(); ++axis) {
    if (node.op == Op::kTranspose) {
      strides[axis] = dense[node.attributes.axes[axis]];
    } else if (operand[axis] != 1) {
      strides[missing + axis] = dense[axis];
    }
  }
  return IndexMap::Strided(shape, strides);
}

}  // namespace

std::optional<Combiner> CombinerIn(Op op) {
  const std::optional<Op> combiner = InfoOf(op).combiner;
  if (!combiner) return std::nullopt;
  if (combiner == Op::kAdd) return Combiner::kSum;
  if (combiner == Op::kMul) return Combiner::kProduct;
  return combiner == Op::kMaximum ? Combiner::kMax : Combiner::kMin;
}

Shape DomainOf(const Graph& graph, NodeId id) {
  const Node& node = graph.nodes[id];
  if (node.op == Op::kContract) return ContractionDomain(graph, node).shape();
  return graph.nodes[Accumulates(node.op) ? node.operands.back() : id].type.shape;
}

IndexMap ReductionMap(const Graph& graph, const Node& reduction) {
  const Shape& shape = graph.nodes[reduction.operands[0]].type.shape;
  Shape kept = shape;
  for (const int axis : reduction.attributes.axes) kept[axis] = 1;
  Shape strides = DenseStrides(kept);
  for (const int axis : reduction.attributes.axes) strides[axis] = 0;
  return IndexMap::Strided(shape, strides);
}

Inlining::Inlining(const Graph& graph, const FusionPolicy& policy)
    : graph_(graph),
      attention_(policy.has_attention ? AttentionPatterns(graph) : AttentionPatterns()),
      nodes_(graph.nodes.size()) {
  FindUsers();
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    for (size_t position = 0; position < node.operands.size(); ++position) {
      nodes_[id].operand_maps.push_back(OperandMap(graph, id, position));
    }
    nodes_[id].is_part_of_concat =
        node.op == Op::kPlace &&
        (graph.nodes[node.operands[0]].op == Op::kEmpty || IsPartOfConcat(node.operands[0]));
    if (node.op == Op::kBarrier) nodes_[id].why_stored = "an opaque operator lies between";
    if (node.op == Op::kFetch && !IsGiven(graph.nodes[node.operands[0]].op)) {
      nodes_[node.operands[0]].why_stored = "it reads a value at other positions";
      nodes_[node.operands[0]].is_stored_for_later = false;
    }
    StoreForUsersOfScores(id);
    const bool is_in_attention = attention_.IsBetweenProducts(id);
    if (node.op == Op::kContract) {
      for (const size_t position : {0, 1}) ChoosePrologue(id, position);
    } else if (is_in_attention) {
      StoreCostlyMasks(id);
    } else if (!IsLikelyLess(ElementCount(node.type.shape), policy.min_domain_to_precompute)) {
      StoreRepeatedOperands(id, policy);
    }
    FindBoundaries(id);
    BoundProducers(id);
    if (!is_in_attention) {
      StoreAcrossContractions(id);
      StoreAcrossReductions(id);
    }
    if (const int64_t users = nodes_[id].users; users > kMaxSizeOfCopies / kMaxProducers)
      StoreIfCopiesAreLarge(id, std::max(kMaxSharedProducers, kMaxSizeOfCopies / users));
  }
}

void Inlining::FindUsers() {
  for (const NodeId id : ResultsOf(graph_)) nodes_[WithoutReshapes(graph_, id)].is_result = true;
  for (size_t id = 0; id < graph_.nodes.size(); ++id) {
    int& count = nodes_[id].contractions;
    for (const NodeId operand : graph_.nodes[id].operands)
      count = std::max(count, nodes_[operand].contractions);
    if (graph_.nodes[id].op == Op::kContract) ++count;
  }
  for (auto id = static_cast<NodeId>(graph_.nodes.size()); id-- > 0;) {
    const Node& node = graph_.nodes[id];
    for (const NodeId operand : node.operands) {
      NodeFacts& facts = nodes_[operand];
      facts.last_user = std::max({facts.last_user, id, IsView(node.op) ? nodes_[id].last_user : 0});
      facts.users += IsView(node.op) ? nodes_[id].users : 1;
      facts.contractions_of_users =
          std::max(facts.contractions_of_users,
                   IsView(node.op) ? nodes_[id].contractions_of_users : nodes_[id].contractions);
    }
  }
}

bool Inlining::IsLeaf(NodeId id) const {
  const Op op = graph_.nodes[id].op;
  return IsGiven(op) || Accumulates(op) || op == Op::kContract || !WhyStored(id).empty();
}

void Inlining::StoreForLater(NodeId id, std::string_view reason) {
  nodes_[id].why_stored = reason;
  nodes_[id].is_stored_for_later = true;
}

NodeUse Inlining::OperandOf(const NodeUse& use, size_t position) const {
  return {graph_.nodes[use.first].operands[position],
          use.second.Then(nodes_[use.first].operand_maps[position])};
}

std::vector<NodeUse> Inlining::FusedProducers(const NodeUse& top) const {
  std::vector<NodeUse> producers = {top};
  absl::flat_hash_set<NodeUse> seen;
  for (size_t next = 0; next < producers.size(); ++next) {
    const NodeId id = producers[next].first;
    if (next > 0 && IsLeaf(id)) continue;
    const Node& node = graph_.nodes[id];
    for (size_t position = FirstInlinedOperand(node.op); position < node.operands.size();
         ++position) {
      NodeUse operand = OperandOf(producers[next], position);
      if (seen.insert(operand).second) producers.push_back(std::move(operand));
    }
  }
  return producers;
}

// A value that is the same along the innermost axis leaves the inner loop by itself. One that
// varies along it and repeats outside would be computed again in every row.
void Inlining::StoreRepeatedOperands(NodeId id, const FusionPolicy& policy) {
  const Node& node = graph_.nodes[id];
  const Extent count = ElementCount(node.type.shape);
  if (Accumulates(node.op)) return;
  for (size_t position = 0; position < node.operands.size(); ++position) {
    const NodeId operand = node.operands[position];
    const Extent distinct = ElementCount(graph_.nodes[operand].type.shape);
    if (IsLeaf(operand) || IsLikelyLess(count, distinct * kMinRepeats) ||
        nodes_[id].operand_maps[position].digits().front().stride == 0) {
      continue;
    }
    int64_t ops = 0;
    // Such a value leaves the pass over its own row, and storing it would cut that kernel in two.
    bool follows_row = false;
    for (const auto& [inner, map] : FusedProducers({operand, IndexMap::Identity(distinct)})) {
      const Op op = graph_.nodes[inner].op;
      follows_row |=
          InfoOf(op).kind == OpKind::kReduction &&
          !IsLikelyLess(distinct * policy.max_strided_row, count) &&
          ElementCount(graph_.nodes[graph_.nodes[inner].operands[0]].type.shape) == count;
      // Index arithmetic is cheaper in place, where it tells a row from a gather.
      if (IsLeaf(inner) || IsView(op) || op == Op::kConstant ||
          !IsFloat(graph_.nodes[inner].type.dtype))
        continue;
      ops += IsSlow(op) ? kMinRepeatedOps : 1;
    }
    if (ops >= kMinRepeatedOps && !follows_row)
      nodes_[operand].why_stored = "every row would compute an operand again";
  }
}

// Looks through the views that leave each matrix axis one stride, and may store what lies below
// them. A product and its transposed twin in the backward pass then share that one copy.
void Inlining::ChoosePrologue(NodeId contraction, size_t position) {
  const ContractionDomain domain(graph_, graph_.nodes[contraction]);
  NodeUse use = {graph_.nodes[contraction].operands[position], domain.OperandMap(position)};
  const auto fits = [&](const AxisBoundaries& image) {
    const std::optional<AxisBoundaries> boundaries = use.second.BoundariesFor(image);
    return boundaries && domain.KeepsMatricesWhole(*boundaries);
  };
  std::vector<NodeId> views;
  while (!IsLeaf(use.first) && IsView(graph_.nodes[use.first].op) &&
         fits(nodes_[use.first].operand_maps[0].boundaries())) {
    views.push_back(use.first);
    use = OperandOf(use, 0);
  }
  const Node& operand = graph_.nodes[use.first];
  // A convolution's patches, whose offsets a back end puts into a table.
  const bool is_indexed = position == 0 && operand.op == Op::kFetch &&
                          graph_.nodes[operand.operands[1]].op == Op::kConstant &&
                          operand.type.dtype == graph_.nodes[contraction].type.dtype;
  const bool is_packed_once = attention_.RoleOf(contraction) != AttentionRole::kNone;
  if (!IsLeaf(use.first) && (!fits(nodes_[use.first].boundaries) ||
                             (!is_indexed && IsCostlyPrologue(use.first, is_packed_once))))
    StoreForLater(use.first, "a matrix product needs its operand in memory");
  for (const NodeId view : std::views::reverse(views)) {
    nodes_[view].boundaries.clear();
    FindBoundaries(view);
  }
}

// Where a prologue follows another kernel, that one can store it at no cost.
bool Inlining::IsCostlyPrologue(NodeId operand, bool is_packed_once) const {
  const IndexMap whole = IndexMap::Identity(ElementCount(graph_.nodes[operand].type.shape));
  int64_t ops = 0;
  bool follows_kernel = false;
  for (const auto& [id, map] : FusedProducers({operand, whole})) {
    const Op op = graph_.nodes[id].op;
    follows_kernel |= IsLeaf(id) && !IsGiven(op);
    if (IsLeaf(id) || IsView(op) || op == Op::kConstant || op == Op::kFetch) continue;
    const bool is_costly = IsElementary(op) || op == Op::kPhilox || op == Op::kCheckIndex ||
                           DividesIntegers(op, graph_.nodes[id].type.dtype);
    ops += is_costly ? kMaxPrologueOps + 1 : 1;
  }
  return ops > kMaxPrologueOps || (ops > 0 && follows_kernel && !is_packed_once);
}

// Only the kernel between an attention's products can see the scores, so it must compute all that
// others want of them.
void Inlining::StoreForUsersOfScores(NodeId id) {
  const auto store = [&](NodeId value) {
    if (attention_.RoleOf(value) != AttentionRole::kPerScore) return;
    while (IsView(graph_.nodes[value].op)) value = graph_.nodes[value].operands[0];
    if (!IsLeaf(value)) StoreForLater(value, "it is computed from attention's scores");
  };
  if (nodes_[id].is_result) store(id);
  if (attention_.IsBetweenProducts(id)) return;
  for (const NodeId operand : graph_.nodes[id].operands) store(operand);
}

// A mask or a bias that heads share is computed in each of them only if that is cheap, as a causal
// mask and ALiBi are.
void Inlining::StoreCostlyMasks(NodeId id) {
  const Node& node = graph_.nodes[id];
  const Extent count = ElementCount(node.type.shape);
  const auto dtype_of = [&](NodeId value) { return graph_.nodes[value].type.dtype; };
  for (NodeId mask : node.operands) {
    if (attention_.RoleOf(mask) != AttentionRole::kNone) continue;
    while (!IsLeaf(mask) &&
           (IsView(graph_.nodes[mask].op) || (graph_.nodes[mask].op == Op::kCast &&
                                              IsHalf(dtype_of(graph_.nodes[mask].operands[0])))))
      mask = graph_.nodes[mask].operands[0];
    const Extent distinct = ElementCount(graph_.nodes[mask].type.shape);
    if (IsLeaf(mask) || distinct == count) continue;
    const auto is_work_per_key = [&](const NodeUse& use) {
      const Node& part = graph_.nodes[use.first];
      return !IsLeaf(use.first) && InfoOf(part.op).kind == OpKind::kElementwise &&
             !part.type.shape.empty() && part.type.shape.back() != 1;
    };
    if (std::ranges::count_if(FusedProducers({mask, IndexMap::Identity(distinct)}),
                              is_work_per_key) > kMaxPrologueOps)
      nodes_[mask].why_stored = "every head would compute a mask again";
  }
}

// Between products, a residual stream would be summed again from all earlier layers, and a result
// from the unrounded sums that it came from.
void Inlining::StoreAcrossContractions(NodeId id) {
  constexpr std::string_view kReason =
      "a later kernel would read all of an operand's sources again";
  const Node& node = graph_.nodes[id];
  const NodeFacts& facts = nodes_[id];
  if (IsLeaf(id) || InfoOf(node.op).kind != OpKind::kElementwise || facts.users == 0) return;
  const bool is_used_later = facts.contractions_of_users > facts.contractions;
  if (facts.is_result && (facts.contractions > 0 || is_used_later)) {
    StoreForLater(id, kReason);
    return;
  }
  if (!is_used_later || facts.users == 1) return;
  const Extent count = ElementCount(node.type.shape);
  const auto is_whole_tensor = [&](const NodeUse& use) {
    return IsLeaf(use.first) && ElementCount(graph_.nodes[use.first].type.shape) == count;
  };
  if (std::ranges::count_if(FusedProducers({id, IndexMap::Identity(count)}), is_whole_tensor) > 1)
    StoreForLater(id, kReason);
}

// Reductions over different axes are in different kernels. In a chain of them, each kernel would
// compute all the steps before its own again, which takes quadratic time.
void Inlining::StoreAcrossReductions(NodeId id) {
  const Node& node = graph_.nodes[id];
  NodeFacts& facts = nodes_[id];
  if (InfoOf(node.op).kind == OpKind::kReduction) {
    const NodeFacts& operand = nodes_[node.operands[0]];
    const bool is_same_pass =
        operand.last_reduction &&
        graph_.nodes[*operand.last_reduction].attributes.axes == node.attributes.axes;
    facts.last_reduction = id;
    facts.recomputed_passes = operand.recomputed_passes + (is_same_pass ? 0 : 1);
    return;
  }
  if (IsLeaf(id)) return;
  const Extent count = ElementCount(node.type.shape);
  int inlined_passes = 0;
  for (const NodeId operand : node.operands) {
    const NodeFacts& theirs = nodes_[operand];
    if (!IsLeaf(operand) && ElementCount(graph_.nodes[operand].type.shape) == count)
      inlined_passes = std::max(inlined_passes, theirs.recomputed_passes);
    if (theirs.recomputed_passes <= facts.recomputed_passes) continue;
    facts.recomputed_passes = theirs.recomputed_passes;
    facts.last_reduction = theirs.last_reduction;
  }
  if (inlined_passes > 0 && facts.recomputed_passes >= kMaxRecomputedPasses && facts.users > 1 &&
      InfoOf(node.op).kind == OpKind::kElementwise && !IsLikelyLess(count, kMinElementsToStore)) {
    StoreForLater(id, "later reductions would compute all earlier steps again");
    facts.recomputed_passes = 0;
    facts.last_reduction.reset();
  }
}

void Inlining::FindBoundaries(NodeId id) {
  const Node& node = graph_.nodes[id];
  NodeFacts& facts = nodes_[id];
  if (CombinerIn(node.op) && !IsScatter(node.op))
    facts.boundaries = ReductionMap(graph_, node).boundaries();
  // These all lie between the axes of one shape, so they cannot clash.
  for (const IndexMap& map : facts.operand_maps) {
    facts.boundaries = MergeBoundaries(facts.boundaries, map.boundaries()).value();
  }
  for (size_t position = FirstInlinedOperand(node.op); position < node.operands.size();
       ++position) {
    const NodeId operand = node.operands[position];
    if (IsLeaf(operand)) continue;
    std::optional<AxisBoundaries> boundaries =
        facts.operand_maps[position].BoundariesFor(nodes_[operand].boundaries);
    if (boundaries) boundaries = MergeBoundaries(facts.boundaries, *boundaries);
    if (!boundaries) {
      nodes_[operand].why_stored = "an operand is reshaped across its axes";
    } else if (node.op == Op::kContract &&
               !ContractionDomain(graph_, node).KeepsMatricesWhole(*boundaries)) {
      nodes_[operand].why_stored = "a matrix product needs one stride for each axis";
    } else {
      facts.boundaries = *std::move(boundaries);
    }
  }
}

void Inlining::BoundProducers(NodeId id) {
  const Node& node = graph_.nodes[id];
  if (IsLeaf(id)) return;
  int64_t& bound = nodes_[id].producers_bound;
  for (const NodeId operand : node.operands) {
    bound += IsLeaf(operand) ? 1 : nodes_[operand].producers_bound;
  }
  if (bound <= kMaxProducers) return;
  // The bound counts shared values once per path, so count exactly before giving up.
  std::vector<NodeUse> producers =
      FusedProducers({id, IndexMap::Identity(ElementCount(node.type.shape))});
  bound = std::ssize(producers);
  if (bound <= kMaxProducers) return;
  nodes_[id].why_stored = "an operand's code has reached the size limit";
  StoreSharedParts(id, std::move(producers));
}

// Later users of a part of a full producers would each compute most of that producers again.
void Inlining::StoreSharedParts(NodeId id, std::vector<NodeUse> producers) {
  std::ranges::sort(producers, {}, &NodeUse::first);
  for (const auto& [part, map] : producers) {
    if (nodes_[part].last_user > id) StoreIfCopiesAreLarge(part, kMaxSharedProducers);
  }
}

void Inlining::StoreIfCopiesAreLarge(NodeId id, int64_t max_size) {
  const Node& node = graph_.nodes[id];
  int64_t& bound = nodes_[id].producers_bound;
  if (bound <= max_size || IsLeaf(id) || IsView(node.op)) return;
  bound = std::ssize(FusedProducers({id, IndexMap::Identity(ElementCount(node.type.shape))}));
  if (bound > max_size) nodes_[id].why_stored = "several kernels would compute an operand again";
}

}  // namespace opkiln
