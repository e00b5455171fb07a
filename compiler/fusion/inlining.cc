#include "compiler/fusion/inlining.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "compiler/scalar/lower_op.h"

namespace opkiln {
namespace {

// Bounds the code of one kernel, and with it the work per node, so compile time stays linear.
constexpr int64_t kMaxConeSize = 160;

// Precomputing per-column values pays from about here.
constexpr int64_t kMinRepeats = 16;
constexpr int64_t kMinRepeatedOps = 4;

bool IsView(Op op) { return op == Op::kBroadcast || op == Op::kReshape || op == Op::kTranspose; }

bool IsSlow(Op op) {
  return op == Op::kDiv || op == Op::kSqrt || op == Op::kExp || op == Op::kLog || op == Op::kTanh ||
         op == Op::kAcos || op == Op::kPow;
}

// From the positions of the domain in which `node` is computed to those of its operand.
IndexMap OperandMap(const Node& node, const Shape& operand) {
  if (node.op == Op::kReshape || ReductionCombiner(node.op)) {
    return IndexMap::Identity(ElementCount(operand).value());
  }
  const Shape& shape = node.type.shape;
  const std::vector<int64_t> dense = Sizes(DenseStrides(operand));
  std::vector<int64_t> strides(shape.size(), 0);
  const size_t missing = shape.size() - operand.size();
  for (size_t axis = 0; axis < operand.size(); ++axis) {
    if (node.op == Op::kTranspose) {
      strides[axis] = dense[node.attributes.axes[axis]];
    } else if (operand[axis] != 1) {
      strides[missing + axis] = dense[axis];
    }
  }
  return IndexMap::Strided(Sizes(shape), strides);
}

}  // namespace

IndexMap ReductionMap(const Graph& graph, const Node& reduction) {
  const Shape& shape = graph.nodes[reduction.operands[0]].type.shape;
  Shape kept = shape;
  for (const int axis : reduction.attributes.axes) kept[axis] = 1;
  std::vector<int64_t> strides = Sizes(DenseStrides(kept));
  for (const int axis : reduction.attributes.axes) strides[axis] = 0;
  return IndexMap::Strided(Sizes(shape), strides);
}

Inlining::Inlining(const Graph& graph, const FusionPolicy& policy)
    : graph_(graph), nodes_(graph.nodes.size()) {
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    for (const NodeId operand : node.operands) {
      nodes_[id].operand_maps.push_back(OperandMap(node, graph.nodes[operand].type.shape));
    }
    if (ElementCount(node.type.shape).value() >= policy.min_domain_to_precompute)
      StoreRepeatedOperands(id, policy);
    FindSeams(id);
    BoundCone(id);
  }
}

bool Inlining::IsLeaf(NodeId id) const {
  const Op op = graph_.nodes[id].op;
  return op == Op::kInput || ReductionCombiner(op) || !WhyStored(id).empty();
}

NodeUse Inlining::OperandOf(const NodeUse& use, size_t position) const {
  return {graph_.nodes[use.first].operands[position],
          use.second.Then(nodes_[use.first].operand_maps[position])};
}

std::vector<NodeUse> Inlining::Cone(const NodeUse& top) const {
  std::vector<NodeUse> cone = {top};
  absl::flat_hash_set<NodeUse> seen;
  for (size_t next = 0; next < cone.size(); ++next) {
    const NodeId id = cone[next].first;
    if (next > 0 && IsLeaf(id)) continue;
    for (size_t position = 0; position < graph_.nodes[id].operands.size(); ++position) {
      NodeUse operand = OperandOf(cone[next], position);
      if (seen.insert(operand).second) cone.push_back(std::move(operand));
    }
  }
  return cone;
}

// A value that is the same along the innermost axis leaves the inner loop by itself. One that
// varies along it and repeats outside would be computed again in every row.
void Inlining::StoreRepeatedOperands(NodeId id, const FusionPolicy& policy) {
  const Node& node = graph_.nodes[id];
  const int64_t count = ElementCount(node.type.shape).value();
  if (ReductionCombiner(node.op)) return;
  for (size_t position = 0; position < node.operands.size(); ++position) {
    const NodeId operand = node.operands[position];
    const int64_t distinct = ElementCount(graph_.nodes[operand].type.shape).value();
    if (IsLeaf(operand) || distinct * kMinRepeats > count ||
        nodes_[id].operand_maps[position].digits().front().stride == 0) {
      continue;
    }
    int64_t ops = 0;
    // Such a value leaves the sweep of its own row, and storing it would cut that kernel in two.
    bool follows_row = false;
    for (const auto& [inner, map] : Cone({operand, IndexMap::Identity(distinct)})) {
      const Op op = graph_.nodes[inner].op;
      follows_row |=
          ReductionCombiner(op) && count / distinct <= policy.max_strided_row &&
          ElementCount(graph_.nodes[graph_.nodes[inner].operands[0]].type.shape).value() == count;
      if (IsLeaf(inner) || IsView(op) || op == Op::kConstant) continue;
      ops += IsSlow(op) ? kMinRepeatedOps : 1;
    }
    if (ops >= kMinRepeatedOps && !follows_row)
      nodes_[operand].why_stored = "every row would compute an operand again";
  }
}

void Inlining::FindSeams(NodeId id) {
  const Node& node = graph_.nodes[id];
  NodeFacts& facts = nodes_[id];
  if (ReductionCombiner(node.op)) facts.seams = ReductionMap(graph_, node).seams();
  // These all lie between the axes of one shape, so they cannot clash.
  for (const IndexMap& map : facts.operand_maps) {
    facts.seams = MergeSeams(facts.seams, map.seams()).value();
  }
  for (size_t position = 0; position < node.operands.size(); ++position) {
    const NodeId operand = node.operands[position];
    if (IsLeaf(operand)) continue;
    std::optional<Seams> seams = facts.operand_maps[position].SeamsFor(nodes_[operand].seams);
    if (seams) seams = MergeSeams(facts.seams, *seams);
    if (seams) {
      facts.seams = *std::move(seams);
    } else {
      nodes_[operand].why_stored = "an operand is reshaped across its axes";
    }
  }
}

void Inlining::BoundCone(NodeId id) {
  const Node& node = graph_.nodes[id];
  if (IsLeaf(id)) return;
  int64_t& bound = nodes_[id].cone_size_bound;
  for (const NodeId operand : node.operands) {
    bound += IsLeaf(operand) ? 1 : nodes_[operand].cone_size_bound;
  }
  if (bound <= kMaxConeSize) return;
  // The bound counts shared values once per path, so count exactly before giving up.
  bound = std::ssize(Cone({id, IndexMap::Identity(ElementCount(node.type.shape).value())}));
  if (bound > kMaxConeSize) nodes_[id].why_stored = "an operand's code has reached the size limit";
}

}  // namespace opkiln
