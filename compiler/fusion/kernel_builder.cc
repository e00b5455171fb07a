#include "compiler/fusion/kernel_builder.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "compiler/scalar/lower_op.h"

namespace opkiln {
namespace {

class KernelBuilder {
 public:
  KernelBuilder(const Inlining& inlining, std::span<const Homes> homes,
                const std::vector<bool>& fused_products)
      : inlining_(inlining),
        graph_(inlining.graph()),
        homes_(homes),
        fused_products_(fused_products) {}

  Kernel Build(const Group& group) && {
    for (const Member& member : group.members) Add(member, group.elements);

    Seams seams = row_map_ ? row_map_->seams() : Seams{};
    for (const IndexMap& map : load_maps_) seams = MergeSeams(seams, map.seams()).value();
    for (const IndexMap& map : store_maps_) seams = MergeSeams(seams, map.seams()).value();
    kernel_.extents = ExtentsOf(seams, group.elements);
    for (size_t i = 0; i < load_maps_.size(); ++i) {
      kernel_.loads[i].strides = load_maps_[i].StridesAlong(kernel_.extents);
    }
    for (size_t i = 0; i < store_maps_.size(); ++i) {
      kernel_.stores[i].access.strides = store_maps_[i].StridesAlong(kernel_.extents);
    }
    if (row_map_) {
      const Access result{.strides = row_map_->StridesAlong(kernel_.extents)};
      kernel_.row = kernel_.all_axes() & ~result.varying_axes();
    }
    kernel_.reason = group.reason;
    return std::move(kernel_);
  }

 private:
  void Add(const Member& member, int64_t elements) {
    const Node& node = graph_.nodes[member.node];
    const NodeUse use = {member.node, member.map};
    if (member.role == Member::Role::kValue) {
      AddStores(member, node.op == Op::kInput ? Read(use) : Compute(use), std::nullopt);
      return;
    }
    const Term operand = Read({node.operands[0], IndexMap::Identity(elements)});
    const Combiner combiner = ReductionCombiner(node.op).value();
    if (member.role == Member::Role::kCombination) {
      AddStores(member, operand, combiner);
      return;
    }
    const Term result = Make({.kind = Expr::Kind::kReduce,
                              .dtype = node.type.dtype,
                              .operands = {operand.id()},
                              .combiner = combiner});
    row_map_ = member.map;
    values_.emplace(use, result);
    AddStores(member, result, std::nullopt);
  }

  void AddStores(const Member& member, Term value, std::optional<Combiner> combiner) {
    const Term stored = Convert(value, StorageType(value.dtype()));
    for (const BufferId buffer : homes_[member.node].destinations) {
      kernel_.stores.push_back({{.buffer = buffer}, stored.id(), combiner});
      store_maps_.push_back(member.map);
    }
  }

  Term Make(const Expr& expr) { return {kernel_.exprs, kernel_.exprs.Add(expr)}; }

  // The value as its users see it.
  Term Read(const NodeUse& use) {
    if (const auto known = values_.find(use); known != values_.end()) return known->second;
    const Term value = inlining_.IsLeaf(use.first) ? Load(use) : Compute(use);
    values_.emplace(use, value);
    return value;
  }

  Term Load(const NodeUse& use) {
    const DType dtype = graph_.nodes[use.first].type.dtype;
    const int position = static_cast<int>(kernel_.loads.size());
    kernel_.loads.push_back({.buffer = homes_[use.first].source});
    load_maps_.push_back(use.second);
    return Cast(Make({.kind = Expr::Kind::kLoad, .dtype = StorageType(dtype), .load = position}),
                dtype);
  }

  Term Compute(const NodeUse& use) {
    const Node& node = graph_.nodes[use.first];
    if (node.op == Op::kBroadcast || node.op == Op::kReshape || node.op == Op::kTranspose) {
      return Read(inlining_.OperandOf(use, 0));
    }
    std::vector<Term> operands;
    for (size_t position = 0; position < node.operands.size(); ++position) {
      if (fused_products_[node.operands[position]]) return ComputeFma(use, position);
      operands.push_back(Read(inlining_.OperandOf(use, position)));
    }
    return LowerElementwise(kernel_.exprs, node, operands);
  }

  Term ComputeFma(const NodeUse& use, size_t product_position) {
    const NodeUse product = inlining_.OperandOf(use, product_position);
    const Term a = Read(inlining_.OperandOf(product, 0));
    const Term b = Read(inlining_.OperandOf(product, 1));
    const Term other = Read(inlining_.OperandOf(use, 1 - product_position));
    if (graph_.nodes[use.first].op == Op::kAdd) return Fma(a, b, other);
    return product_position == 0 ? Fma(a, b, -other) : Fma(-a, b, other);
  }

  const Inlining& inlining_;
  const Graph& graph_;
  std::span<const Homes> homes_;
  const std::vector<bool>& fused_products_;

  Kernel kernel_;
  absl::flat_hash_map<NodeUse, Term> values_;
  // Maps become strides at the end, once all the domain's seams are known.
  std::vector<IndexMap> load_maps_;
  std::vector<IndexMap> store_maps_;
  std::optional<IndexMap> row_map_;
};

// By node: whether a divisor is computed from it with no reduction between. Near a pole, a quotient
// magnifies the last bit of such a value without bound, so it is rounded just as the graph says.
std::vector<bool> FindDivisorInputs(const Graph& graph) {
  std::vector<bool> feeds(graph.nodes.size(), false);
  for (size_t id = graph.nodes.size(); id-- > 0;) {
    const Node& node = graph.nodes[id];
    if (node.op == Op::kDiv) feeds[node.operands[1]] = true;
    if (!feeds[id] || ReductionCombiner(node.op)) continue;
    for (const NodeId operand : node.operands) feeds[operand] = true;
  }
  return feeds;
}

}  // namespace

std::vector<bool> FindFusedProducts(const Inlining& inlining, std::span<const NodeId> results) {
  const Graph& graph = inlining.graph();
  std::vector<int> uses(graph.nodes.size(), 0);
  for (const NodeId id : results) ++uses[id];
  for (const Node& node : graph.nodes) {
    for (const NodeId operand : node.operands) ++uses[operand];
  }
  const std::vector<bool> feeds_divisor = FindDivisorInputs(graph);
  std::vector<bool> fused(graph.nodes.size(), false);
  for (size_t sum = 0; sum < graph.nodes.size(); ++sum) {
    const Node& node = graph.nodes[sum];
    if (node.op != Op::kAdd && node.op != Op::kSub) continue;
    if (!IsFloat(node.type.dtype) || feeds_divisor[sum]) continue;
    for (const NodeId id : node.operands) {
      const Node& product = graph.nodes[id];
      // A broadcast product is cheaper to compute once, outside the loop.
      if (product.op == Op::kMul && uses[id] == 1 && !inlining.IsLeaf(id) &&
          product.type == node.type) {
        fused[id] = true;
        break;
      }
    }
  }
  return fused;
}

Kernel BuildKernel(const Inlining& inlining, const Group& group, std::span<const Homes> homes,
                   const std::vector<bool>& fused_products) {
  return KernelBuilder(inlining, homes, fused_products).Build(group);
}

}  // namespace opkiln
