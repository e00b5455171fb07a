#include "compiler/passes/sink_transposes.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/patterns.h"
#include "compiler/passes/rewrite.h"

namespace opkiln {
namespace {

bool HasChannelsLastStrides(const Node& input) {
  const Shape& strides = input.attributes.strides;
  const Shape& shape = input.type.shape;
  return strides.size() >= 3 && strides[1] == 1 && shape[1] != 1 && strides.back().MayExceed(1);
}

class TransposeSinker {
 public:
  explicit TransposeSinker(size_t least_rank) : least_rank_(least_rank) {}

  Graph Run(const Graph& graph) && {
    return Rewrite(graph, b_, [&](Node node) {
      if (const std::optional<NodeId> sunk = Sink(node)) return *sunk;
      const bool follows_product = FollowsProduct(node);
      const NodeId id = b_.Add(std::move(node));
      if (follows_product) follows_product_.insert(id);
      return id;
    });
  }

 private:
  bool IsChannelsLast(NodeId id) const {
    const Node& node = b_.node(id);
    const size_t rank = node.type.shape.size();
    if (rank < least_rank_) return false;
    if (node.op == Op::kInput) return HasChannelsLastStrides(node);
    return node.op == Op::kTranspose &&
           node.attributes.axes == ChannelsLastOrder(rank, /*is_inverse=*/true);
  }

  // Such a value is best left in the order of its product, whose epilogue computes it.
  bool FollowsProduct(const Node& node) const {
    if (node.op == Op::kContract) return true;
    if (InfoOf(node.op).kind != OpKind::kElementwise && node.op != Op::kReshape) return false;
    return std::ranges::any_of(node.operands, [&](NodeId operand) {
      return follows_product_.contains(operand) &&
             ElementCount(b_.type(operand).shape) == ElementCount(node.type.shape);
    });
  }

  NodeId WithChannelsLast(NodeId id, size_t rank) {
    const Node node = b_.node(id);
    if (node.type.shape.empty()) return id;
    if (node.op == Op::kTranspose &&
        node.attributes.axes == ChannelsLastOrder(rank, /*is_inverse=*/true))
      return node.operands[0];
    Shape shape = node.type.shape;
    shape.insert(shape.begin(), rank - shape.size(), 1);
    return b_.Transpose(b_.Reshape(id, shape), ChannelsLastOrder(rank));
  }

  std::optional<NodeId> Sink(Node node) {
    if (node.op == Op::kReshape && b_.type(node.operands[0]) == node.type) return node.operands[0];
    const OpKind kind = InfoOf(node.op).kind;
    const bool is_elementwise = kind == OpKind::kElementwise;
    if (!is_elementwise && kind != OpKind::kReduction && node.op != Op::kWindow &&
        node.op != Op::kConcat)
      return std::nullopt;
    const Shape domain = is_elementwise ? node.type.shape : b_.type(node.operands[0]).shape;
    const auto is_whole_image = [&](NodeId id) {
      return IsChannelsLast(id) && (node.op == Op::kConcat || b_.type(id).shape == domain);
    };
    if (std::ranges::none_of(node.operands, is_whole_image) || FollowsProduct(node))
      return std::nullopt;

    const std::vector<int> back = ChannelsLastOrder(domain.size(), /*is_inverse=*/true);
    const Shape shape = node.type.shape;
    for (NodeId& operand : node.operands) operand = WithChannelsLast(operand, domain.size());
    for (int& axis : node.attributes.axes) axis = back[axis];
    std::ranges::sort(node.attributes.axes);
    node.attributes.keep_dims = kind == OpKind::kReduction;
    const NodeId result = b_.Transpose(b_.Add(std::move(node)), back);
    return b_.type(result).shape == shape ? result : b_.Reshape(result, shape);
  }

  const size_t least_rank_;
  GraphBuilder b_;
  absl::flat_hash_set<NodeId> follows_product_;
};

}  // namespace

Graph SinkTransposes(const Graph& graph) {
  const auto has = [&](Op op) { return std::ranges::count(graph.nodes, op, &Node::op) > 0; };
  // With three axes, only a convolution tells an image from a batch of transposed matrices.
  if (has(Op::kUnfold)) return TransposeSinker(/*least_rank=*/3).Run(graph);
  return has(Op::kContract) ? TransposeSinker(/*least_rank=*/4).Run(graph) : graph;
}

}  // namespace opkiln
