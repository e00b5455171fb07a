#include "compiler/passes/defer_crops.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/graph/op_table.h"
#include "compiler/interpreter/element.h"
#include "compiler/passes/rewrite.h"

namespace opkiln {
namespace {

// How many nodes below a reduction are searched and copied. This keeps the pass linear.
constexpr int kMaxNodes = 32;

// An axis, counted from the last as broadcasting aligns them, and its extent before the crop.
struct Crop {
  int from_end = 0;
  int64_t length = 0;
};

int FromEnd(const Node& node, int axis) { return static_cast<int>(node.type.shape.size()) - axis; }

// Whether it may run on whatever the padding holds.
bool IsSafeOnPadding(const Node& node) {
  return InfoOf(node.op).kind == OpKind::kElementwise && !InfoOf(node.op).internal &&
         !DividesIntegers(node.op, node.type.dtype);
}

// Of an axis that a reshape made, and by less than a block.
std::optional<Crop> CropBy(const Graph& graph, const Node& node) {
  constexpr int64_t kMaxPadding = 31;
  if (node.op != Op::kWindow || node.attributes.start != 0 || node.attributes.step != 1)
    return std::nullopt;
  const Node& source = graph.nodes[node.operands[0]];
  const int axis = node.attributes.axes[0];
  const Extent& whole = source.type.shape[axis];
  const Extent& kept = node.attributes.length;
  if (source.op != Op::kReshape || !whole.is_static() || kept.IsAtMost(1) ||
      kept.MayExceed(whole.value() - 1) || whole.value() - kept.value() > kMaxPadding)
    return std::nullopt;
  return Crop{FromEnd(node, axis), whole.value()};
}

std::optional<Crop> FindCrop(const Graph& graph, const Node& reduction) {
  if (InfoOf(reduction.op).kind != OpKind::kReduction) return std::nullopt;
  const Node& operand = graph.nodes[reduction.operands[0]];
  std::vector<NodeId> queue = reduction.operands;
  for (size_t next = 0; next < std::min<size_t>(queue.size(), kMaxNodes); ++next) {
    const Node& node = graph.nodes[queue[next]];
    if (node.type.shape != operand.type.shape) continue;
    const std::optional<Crop> crop = CropBy(graph, node);
    if (crop && std::ranges::count(reduction.attributes.axes, node.attributes.axes[0]) == 0)
      return crop;
    if (IsSafeOnPadding(node))
      queue.insert(queue.end(), node.operands.begin(), node.operands.end());
  }
  return std::nullopt;
}

class Uncropper {
 public:
  Uncropper(GraphBuilder& builder, Crop crop) : b_(builder), crop_(crop) {}

  // The value, with anything at all in the padding.
  NodeId Whole(NodeId id) {
    if (const auto known = done_.find(id); known != done_.end()) return known->second;
    return done_[id] = Extend(id);
  }

 private:
  NodeId Extend(NodeId id) {
    Node node = b_.node(id);
    const int axis = FromEnd(node, crop_.from_end);
    if (axis < 0 || node.type.shape[axis] == 1) return id;
    const std::optional<Crop> own = CropBy(b_.graph(), node);
    if (own && own->from_end == crop_.from_end && own->length == crop_.length)
      return node.operands[0];
    if (!IsSafeOnPadding(node) || nodes_left_-- <= 0) return b_.Window(id, axis, 0, crop_.length);
    for (NodeId& operand : node.operands) operand = Whole(operand);
    return b_.Add(std::move(node));
  }

  GraphBuilder& b_;
  const Crop crop_;
  int nodes_left_ = kMaxNodes;
  std::map<NodeId, NodeId> done_;
};

NodeId ReduceThenCrop(GraphBuilder& b, Node reduction, Crop crop) {
  int axis = FromEnd(b.node(reduction.operands[0]), crop.from_end);
  const Extent kept = b.type(reduction.operands[0]).shape[axis];
  if (!reduction.attributes.keep_dims)
    axis -= static_cast<int>(
        std::ranges::count_if(reduction.attributes.axes, [&](int a) { return a < axis; }));
  reduction.operands[0] = Uncropper(b, crop).Whole(reduction.operands[0]);
  return b.Window(b.Add(std::move(reduction)), axis, 0, kept);
}

}  // namespace

Graph DeferCrops(const Graph& graph) {
  if (std::ranges::none_of(graph.nodes,
                           [&](const Node& node) { return CropBy(graph, node).has_value(); }))
    return graph;
  GraphBuilder builder;
  return Rewrite(graph, builder, [&](Node node) {
    const std::optional<Crop> crop = FindCrop(builder.graph(), node);
    return crop ? ReduceThenCrop(builder, std::move(node), *crop) : builder.Add(std::move(node));
  });
}

}  // namespace opkiln
