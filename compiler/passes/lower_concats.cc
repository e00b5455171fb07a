#include "compiler/passes/lower_concats.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "compiler/graph/builder.h"
#include "compiler/graph/extent_arithmetic.h"
#include "compiler/graph/infer.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/patterns.h"
#include "compiler/graph/preconditions.h"
#include "compiler/graph/prune.h"
#include "compiler/passes/rewrite.h"

namespace opkiln {
namespace {

// A choice among this many parts costs less than storing them.
constexpr size_t kFewParts = 4;
// Up to this many, it is also better where the parts alternate every few elements, or are tiny.
constexpr size_t kManyParts = 16;
constexpr int64_t kShortRun = 8;
constexpr int64_t kTinyConcat = 1024;

// Where a node's elements lie among the row-major positions of another tensor.
struct Box {
  Extent offset;
  Shape strides;  // 0 along an axis of one element.

  bool operator==(const Box&) const = default;
};

Box BoxWithStrides(const Shape& shape, Extent offset, Shape strides) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  return {std::move(offset), std::move(strides)};
}

Box WholeBox(const Shape& shape) { return BoxWithStrides(shape, 0, DenseStrides(shape)); }

// Nothing, unless the box is dense or the two shapes differ only in axes of one element.
std::optional<Box> ReshapedBox(const Box& box, const Shape& from, const Shape& to) {
  if (box.strides == WholeBox(from).strides) return Box{box.offset, WholeBox(to).strides};
  Box reshaped = {box.offset, Shape(to.size(), 0)};
  size_t next = 0;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] == 1) continue;
    while (next < from.size() && from[next] == 1) ++next;
    if (next == from.size() || from[next] != to[axis]) return std::nullopt;
    reshaped.strides[axis] = box.strides[next++];
  }
  return reshaped;
}

struct Part {
  NodeId value = 0;
  Box box;
};

// How one concat is stored.
struct Placement {
  std::vector<Part> parts;
  std::vector<NodeId> inner_concats;  // Whose parts are among those.
  std::optional<NodeId> base;         // What the rest of the elements come from.
};

class ConcatLowering {
 public:
  explicit ConcatLowering(const Graph& graph)
      : graph_(graph),
        bounds_(graph),
        uses_(graph.nodes.size()),
        is_result_(graph.nodes.size()),
        is_inner_(graph.nodes.size()),
        moved_(graph.nodes.size()) {
    for (const Node& node : graph.nodes) {
      for (const NodeId operand : node.operands) ++uses_[operand];
    }
    for (const NodeId id : ResultsOf(graph)) {
      ++uses_[id];
      is_result_[WithoutReshapes(graph, id)] = true;
    }
  }

  Graph Run(bool places_parts) && {
    for (const Assignment& assignment : graph_.assignments) PlanUpdates(assignment);
    for (auto id = static_cast<NodeId>(graph_.nodes.size()); places_parts && id-- > 0;) {
      if (graph_.nodes[id].op != Op::kConcat || is_inner_[id] || placements_.contains(id)) continue;
      std::optional<Placement> placement = PartsOf(id);
      if (placement && IsWorthPlacing(id, placement->parts.size()))
        Commit(id, *std::move(placement));
    }
    return RewriteById(graph_, b_, [&](NodeId id, Node node) {
      if (node.op != Op::kConcat || is_inner_[id]) return moved_[id] = b_.Add(std::move(node));
      const auto placement = placements_.find(id);
      return moved_[id] = placement != placements_.end() ? Place(node.type, placement->second)
                                                         : Choose(node);
    });
  }

 private:
  const Shape& ShapeAt(NodeId id) const { return graph_.nodes[id].type.shape; }

  // Looks into the concats that only this one uses. Nothing if an offset is past the limits.
  std::optional<Placement> PartsOf(NodeId concat) const {
    Placement placement;
    std::vector<Part> pending = {{concat, WholeBox(ShapeAt(concat))}};
    while (!pending.empty()) {
      const Part whole = std::move(pending.back());
      pending.pop_back();
      const Node& node = graph_.nodes[whole.value];
      const int axis = node.attributes.axes[0];
      Extent start = 0;
      for (const NodeId operand : node.operands) {
        const Shape& shape = ShapeAt(operand);
        const Part part = {
            operand,
            BoxWithStrides(shape, whole.box.offset + BoundedProduct(start, whole.box.strides[axis]),
                           whole.box.strides)};
        start = start + shape[axis];
        if (!CheckShape({part.box.offset}).ok() ||
            (node.type.shape[axis] == 1 && !shape[axis].is_static()))
          return std::nullopt;
        if (const std::optional<Part> inner = AsInnerConcat(part)) {
          placement.inner_concats.push_back(inner->value);
          pending.push_back(*inner);
        } else if (shape[axis] != 0) {
          placement.parts.push_back(part);
        }
      }
    }
    return placement;
  }

  std::optional<Part> AsInnerConcat(Part part) const {
    const Node& node = graph_.nodes[part.value];
    if (node.op == Op::kReshape && uses_[part.value] == 1) {
      const std::optional<Box> box =
          ReshapedBox(part.box, node.type.shape, ShapeAt(node.operands[0]));
      if (!box) return std::nullopt;
      part = {node.operands[0], *box};
    }
    if (graph_.nodes[part.value].op != Op::kConcat || uses_[part.value] != 1) return std::nullopt;
    return part;
  }

  // What a value is a slice of, and where it lies in that.
  Part AsSlice(NodeId id, int depth = 0) const {
    constexpr int kMaxDepth = 16;
    const Node& node = graph_.nodes[id];
    const Attributes& attributes = node.attributes;
    Part whole = {id, WholeBox(node.type.shape)};
    if ((node.op != Op::kWindow && node.op != Op::kReshape) || depth == kMaxDepth) return whole;
    const Shape& from = ShapeAt(node.operands[0]);
    const Part source = AsSlice(node.operands[0], depth + 1);
    if (node.op == Op::kReshape) {
      const std::optional<Box> box = ReshapedBox(source.box, from, node.type.shape);
      return box ? Part{source.value, *box} : whole;
    }
    const int axis = attributes.axes[0];
    if (attributes.step != 1 || !bounds_.IsInside(attributes, from[axis])) return whole;
    const Extent offset =
        source.box.offset + BoundedProduct(attributes.start, source.box.strides[axis]);
    return {source.value, BoxWithStrides(node.type.shape, offset, source.box.strides)};
  }

  // Drops the parts that lie where they did in one tensor of the concat's size, which becomes the
  // base.
  void DropUnchangedParts(NodeId concat, NodeId input, Placement& placement) const {
    std::erase_if(placement.parts, [&](const Part& part) {
      const auto [source, box] = AsSlice(part.value);
      const Op op = graph_.nodes[source].op;
      if (box != part.box || ElementCount(ShapeAt(source)) != ElementCount(ShapeAt(concat)) ||
          placement.base.value_or(source) != source ||
          (source != input && op != Op::kConcat && !IsScatter(op)))
        return false;
      placement.base = source;
      return true;
    });
  }

  // Follows an assigned value back to the input's old contents.
  void PlanUpdates(const Assignment& assignment) {
    if (!graph_.nodes[assignment.input].attributes.strides.empty()) return;
    std::map<NodeId, Placement> updates;
    for (NodeId id = WithoutReshapes(graph_, assignment.value); id != assignment.input;) {
      const Node& node = graph_.nodes[id];
      if (IsScatter(node.op)) {
        id = WithoutReshapes(graph_, node.operands[0]);
        continue;
      }
      std::optional<Placement> placement = node.op == Op::kConcat ? PartsOf(id) : std::nullopt;
      if (placement) DropUnchangedParts(id, assignment.input, *placement);
      if (!placement || !placement->base) return;
      const NodeId base = *placement->base;
      updates[std::exchange(id, base)] = *std::move(placement);
    }
    for (auto& [id, placement] : updates) Commit(id, std::move(placement));
  }

  bool IsWorthPlacing(NodeId id, size_t parts) const {
    const Shape& shape = ShapeAt(id);
    const int axis = graph_.nodes[id].attributes.axes[0];
    if (parts > kManyParts) return true;
    const Extent runs = ElementCount({shape.begin() + axis, shape.end()});
    if (runs.IsAtMost(static_cast<int64_t>(parts) * kShortRun) ||
        ElementCount(shape).IsAtMost(kTinyConcat))
      return false;
    // A result is stored anyway, and a choice at dynamic bounds takes masks.
    return parts > kFewParts || (is_result_[id] && !shape[axis].is_static());
  }

  void Commit(NodeId id, Placement placement) {
    for (const NodeId inner : placement.inner_concats) is_inner_[inner] = true;
    placements_[id] = std::move(placement);
  }

  NodeId Number(const Extent& number, DType dtype) {
    return number.is_static() ? b_.Constant({dtype, {}}, number.value()) : b_.Size(number);
  }

  NodeId Place(const TensorType& type, const Placement& placement) {
    NodeId whole = placement.base ? b_.Reshape(moved_[*placement.base], type.shape)
                                  : b_.Add({.op = Op::kEmpty, .type = type});
    for (const auto& [value, box] : placement.parts) {
      whole = b_.Add({.op = Op::kPlace,
                      .operands = {whole, Number(box.offset, DType::kI64), moved_[value]},
                      .attributes = {.strides = box.strides}});
    }
    return whole;
  }

  // A value of the concat's shape that has `part` from `start` on.
  NodeId MovedTo(const Extent& start, NodeId part, const Node& concat) {
    const Node node = b_.node(part);
    const Attributes& window = node.attributes;
    if (node.op == Op::kWindow && window.axes == concat.attributes.axes && window.start == start &&
        window.step == 1 && b_.type(node.operands[0]) == concat.type)
      return node.operands[0];
    if (start == 0 && node.type == concat.type) return part;
    return b_.Window(part, concat.attributes.axes[0], 0 - start, concat.attributes.length);
  }

  NodeId Choose(const Node& concat) {
    const int axis = concat.attributes.axes[0];
    std::vector<NodeId> parts;
    Shape starts = {0};
    for (const NodeId operand : concat.operands) {
      const Extent length = b_.type(operand).shape[axis];
      if (length == 0) continue;
      parts.push_back(MovedTo(starts.back(), operand, concat));
      starts.push_back(starts.back() + length);
    }
    if (parts.empty()) return b_.Broadcast(b_.Literal(concat.type.dtype, 0), concat.type.shape);
    Shape line(concat.type.shape.size(), 1);
    line[axis] = concat.attributes.length;
    starts.back() = line[axis];
    const bool is_narrow = IsStatic(starts) && line[axis].IsAtMost(INT32_MAX);
    return Choose(b_.Iota(line, is_narrow ? DType::kI32 : DType::kI64), parts, starts);
  }

  NodeId Choose(NodeId position, std::span<const NodeId> parts, std::span<const Extent> starts) {
    if (parts.size() == 1) return parts[0];
    const size_t half = parts.size() / 2;
    const NodeId is_before =
        b_.Apply(Op::kLess, {position, Number(starts[half], b_.type(position).dtype)});
    return b_.Apply(Op::kSelect, {is_before, Choose(position, parts.first(half), starts),
                                  Choose(position, parts.subspan(half), starts.subspan(half))});
  }

  const Graph& graph_;
  const KnownBounds bounds_;
  GraphBuilder b_;
  std::map<NodeId, Placement> placements_;

  // By node.
  std::vector<int> uses_;
  std::vector<bool> is_result_;
  std::vector<bool> is_inner_;
  std::vector<NodeId> moved_;
};

}  // namespace

Graph LowerConcats(const Graph& graph, bool places_parts) {
  if (std::ranges::count(graph.nodes, Op::kConcat, &Node::op) == 0) return graph;
  return ConcatLowering(graph).Run(places_parts);
}

}  // namespace opkiln
