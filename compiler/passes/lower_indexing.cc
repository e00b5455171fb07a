#include "compiler/passes/lower_indexing.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/log/check.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/patterns.h"
#include "compiler/graph/preconditions.h"
#include "compiler/graph/prune.h"
#include "compiler/interpreter/element.h"
#include "compiler/passes/coordinates.h"
#include "compiler/passes/overread_values.h"
#include "compiler/passes/rewrite.h"

namespace opkiln {
namespace {

// How many nodes one read is moved through. This keeps the pass linear, and kernels of a size.
constexpr int kMaxMoves = 120;
// A value that would be computed more often than this is stored instead.
constexpr int64_t kMaxRepeats = 4;

// Narrow indices take half the registers.
DType IndexType(const Graph& graph) {
  constexpr int64_t kLimit = int64_t{1} << 27;  // Leaves room for a sum over all axes.
  for (const Node& node : graph.nodes) {
    const Attributes& attributes = node.attributes;
    Shape reaches = {
        ElementCount(node.type.shape),
        attributes.start.is_static() ? std::abs(attributes.start.value()) : attributes.start,
        attributes.length * std::abs(attributes.step)};
    for (size_t axis = 0; node.op == Op::kInput && axis < attributes.strides.size(); ++axis)
      reaches.push_back(attributes.strides[axis] * node.type.shape[axis]);
    if (std::ranges::any_of(reaches, [](const Extent& reach) { return reach.MayExceed(kLimit); }))
      return DType::kI64;
  }
  return DType::kI32;
}

// Runs of axes that hold the same elements on both sides of a reshape.
struct AxisGroup {
  Shape from;
  size_t to_begin = 0;
  size_t to_end = 0;
};

std::vector<AxisGroup> GroupAxes(const Shape& from, const Shape& to) {
  std::vector<AxisGroup> groups;
  size_t next = 0;
  for (size_t axis = 0; axis < from.size();) {
    AxisGroup group = {{from[axis++]}, next};
    for (Extent count = 1; count != ElementCount(group.from);) {
      if (IsLikelyLess(count, ElementCount(group.from))) {
        count *= to[next++];
      } else {
        group.from.push_back(from[axis++]);
      }
    }
    group.to_end = next;
    groups.push_back(std::move(group));
  }
  return groups;
}

bool IsStrided(const Node& node) {
  return node.op == Op::kInput && !node.attributes.strides.empty();
}

// What takes the place of a read or a strided input.
struct Replacement {
  NodeId begin = 0;  // The nodes that were added for it.
  NodeId end = 0;
  NodeId value = 0;
};

// Works on a copy of the graph, and adds the replacements after its last node.
class Lowering {
 public:
  explicit Lowering(const Graph& graph)
      : graph_(graph),
        math_(b_, IndexType(graph)),
        bounds_(graph),
        is_overread_(OverreadValues(graph)),
        is_unfolded_matrix_(graph.nodes.size()) {
    for (const Node& node : graph.nodes) {
      b_.Add(node);
      if (node.op == Op::kContract && IsUnfolded(graph, node.operands[0]))
        is_unfolded_matrix_[node.operands[0]] = true;
    }
  }

  // From the results up, because a read that all its users move through needs no replacement.
  Graph Run() && {
    std::vector<bool> is_needed(graph_.nodes.size());
    const auto need = [&](std::span<const NodeId> ids) {
      for (const NodeId id : ids) {
        if (id < std::ssize(is_needed)) is_needed[id] = true;
      }
    };
    need(ResultsOf(graph_));
    for (auto id = static_cast<NodeId>(graph_.nodes.size()); id-- > 0;) {
      const Node& node = graph_.nodes[id];
      if (!is_needed[id]) continue;
      if (!IsRead(node.op) && !IsStrided(node) && !is_unfolded_matrix_[id]) {
        need(node.operands);
        continue;
      }
      const auto [begin, end, value] = replacements_[id] = Replace(id);
      need({&value, 1});
      for (NodeId added = begin; added < end; ++added) need(b_.node(added).operands);
    }
    CHECK_OK(b_.status());
    return Splice();
  }

 private:
  Replacement Replace(NodeId id) {
    moves_left_ = kMaxMoves;
    taken_.clear();
    keeps_frame_ = is_unfolded_matrix_[id];
    const auto begin = static_cast<NodeId>(b_.graph().nodes.size());
    const Frame frame = Frame::Identity(ShapeAt(id));
    NodeId value = IsStrided(graph_.nodes[id]) ? Fetch(id, frame) : MoveThrough(id, frame);
    if (b_.type(value).shape != frame.shape) value = b_.Broadcast(value, frame.shape);
    return {begin, static_cast<NodeId>(b_.graph().nodes.size()), value};
  }

  // The graph with each replacement in its place.
  Graph Splice() const {
    GraphBuilder out;
    // What stands for a node, and what a fetch from it reads. They differ for a strided input.
    std::vector<NodeId> moved(b_.graph().nodes.size());
    std::vector<NodeId> stored(graph_.nodes.size());
    return RewriteById(graph_, out, [&](NodeId id, Node node) {
      stored[id] = moved[id] = out.Add(std::move(node));
      const auto found = replacements_.find(id);
      if (found == replacements_.end()) return moved[id];
      const auto [begin, end, value] = found->second;
      for (NodeId added = begin; added < end; ++added) {
        Node copy = b_.node(added);
        for (NodeId& operand : copy.operands) operand = moved[operand];
        if (copy.op == Op::kFetch) copy.operands[0] = stored[b_.node(added).operands[0]];
        moved[added] = out.Add(std::move(copy));
      }
      if (!IsStrided(graph_.nodes[id])) stored[id] = moved[value];
      return moved[id] = moved[value];
    });
  }

  const Shape& ShapeAt(NodeId id) const { return graph_.nodes[id].type.shape; }

  // The elements of one of the graph's nodes that `frame` picks, in a node that broadcasts to the
  // frame's shape.
  NodeId Take(NodeId id, const Frame& frame) {
    if (const auto known = taken_.find(std::pair(id, frame)); known != taken_.end())
      return known->second;
    const Node& node = graph_.nodes[id];
    NodeId value = 0;
    if (node.op == Op::kConstant) {
      value = b_.Constant({node.type.dtype, {}}, node.attributes.value);
    } else if (const std::optional<Shape> shape = ShapeIfWhole(node.type.shape, frame)) {
      value = *shape == node.type.shape ? id : b_.Reshape(id, *shape);
    } else {
      value = ShouldMoveThrough(id, frame) ? MoveThrough(id, frame) : Fetch(id, frame);
    }
    taken_.emplace(std::pair(id, frame), value);
    return value;
  }

  // If the frame takes every element, in order: their shape in the frame's rank.
  static std::optional<Shape> ShapeIfWhole(const Shape& shape, const Frame& frame) {
    Shape aligned(frame.shape.size(), 1);
    int previous = -1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) continue;
      const std::optional<int> followed = frame.AxisFollowed(frame.coordinates[axis], shape[axis]);
      if (!followed || *followed < std::exchange(previous, *followed)) return std::nullopt;
      aligned[*followed] = shape[axis];
    }
    return aligned;
  }

  // The frame's shape, without the axes along which `coordinate` does not change.
  Shape VaryingShape(const Coordinate& coordinate, const Shape& frame) const {
    Shape shape(frame.size(), 1);
    for (size_t axis = 0; axis < frame.size(); ++axis) {
      if (coordinate.steps[axis] != 0) shape[axis] = frame[axis];
    }
    for (const std::optional<NodeId>& part : {coordinate.extra, coordinate.is_valid}) {
      const Shape own = part ? b_.type(*part).shape : Shape();
      for (size_t axis = 0; axis < own.size(); ++axis) {
        if (own[axis] != 1) shape[axis] = own[axis];
      }
    }
    return shape;
  }

  bool IsReshapedMemory(NodeId id) const {
    const Node& node = graph_.nodes[id];
    return node.op == Op::kReshape && IsInMemory(graph_.nodes[node.operands[0]].op) &&
           !IsStrided(graph_.nodes[node.operands[0]]);
  }

  // Whether a reshape merges a product's reordered rows, such as attention's heads. The product can
  // store them in that order, which saves dividing each element's index.
  bool MergesRowsOfProduct(const Node& reshape) const {
    const Node* node = &graph_.nodes[reshape.operands[0]];
    const std::vector<int>& axes = node->attributes.axes;
    if (node->op != Op::kTranspose || axes.back() + 1 != std::ssize(axes) ||
        reshape.type.shape.empty() || reshape.type.shape.back() == node->type.shape.back())
      return false;
    do {
      node = &graph_.nodes[node->operands[0]];
    } while (node->op == Op::kReshape || node->op == Op::kCast);
    return node->op == Op::kContract;
  }

  bool ShouldMoveThrough(NodeId id, const Frame& frame) {
    const Node& node = graph_.nodes[id];
    if (IsInMemory(node.op) || IsReshapedMemory(id) || is_overread_[id] || moves_left_ == 0)
      return false;
    --moves_left_;
    if (InfoOf(node.op).kind != OpKind::kElementwise) return true;
    const bool rounds = IsHalf(node.type.dtype);
    if (node.op == Op::kCast && !rounds) return true;
    Shape taken(frame.shape.size(), 1);
    for (const Coordinate& coordinate : frame.coordinates) {
      const Shape varying = VaryingShape(coordinate, frame.shape);
      for (size_t axis = 0; axis < taken.size(); ++axis)
        taken[axis] = LikelyMax(taken[axis], varying[axis]);
    }
    return !IsLikelyLess(kMaxRepeats * ElementCount(node.type.shape), ElementCount(taken));
  }

  NodeId Fetch(NodeId id, const Frame& frame) {
    const Node& node = graph_.nodes[id];
    if (ElementCount(node.type.shape) == 0) return b_.Literal(node.type.dtype, 0);
    Shape strides = IsStrided(node) ? node.attributes.strides : DenseStrides(node.type.shape);
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      if (node.type.shape[axis] == 1) strides[axis] = 0;
    }
    Coordinate offset = math_.Flatten(frame.coordinates, strides, frame.shape);
    // Any index will do along an axis with a stride of 0, unless a launch makes that axis empty.
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      if (strides[axis] == 0 && !node.type.shape[axis].is_static())
        offset.is_valid = math_.Both(offset.is_valid, frame.coordinates[axis].is_valid);
    }
    // A launch cannot pass a negative number, and only a plain load's start is sure not to be one.
    if (!offset.start.is_static() && (offset.is_valid || offset.extra)) {
      const NodeId start = math_.Number(std::exchange(offset.start, 0));
      offset.extra = offset.extra ? b_.Apply(Op::kAdd, {start, *offset.extra}) : start;
    }
    const NodeId source = IsReshapedMemory(id) ? node.operands[0] : id;
    const NodeId is_valid = offset.is_valid ? *offset.is_valid : b_.Literal(DType::kBool, 1);
    const NodeId extra = offset.extra ? *offset.extra : math_.Number(0);
    return b_.Add({.op = Op::kFetch,
                   .type = {.shape = VaryingShape(offset, frame.shape)},
                   .operands = {source, is_valid, extra},
                   .attributes = {.start = offset.start, .strides = offset.steps}});
  }

  NodeId MoveThrough(NodeId id, Frame frame) {
    const Node& node = graph_.nodes[id];
    if (node.op == Op::kIota) {
      const Coordinate position =
          math_.Flatten(frame.coordinates, DenseStrides(node.type.shape), frame.shape);
      return b_.Cast(math_.Evaluate(position, frame.shape), node.type.dtype);
    }
    if (node.op == Op::kTranspose) {
      const std::vector<Coordinate> outer = frame.coordinates;
      for (size_t axis = 0; axis < outer.size(); ++axis)
        frame.coordinates[node.attributes.axes[axis]] = outer[axis];
      return Take(node.operands[0], frame);
    }
    if (node.op == Op::kBroadcast) return TakeBroadcast(node.operands[0], frame);
    if (node.op == Op::kReshape)
      return MergesRowsOfProduct(node) && !keeps_frame_ ? Fetch(id, frame)
                                                        : ThroughReshape(node, frame);
    if (node.op == Op::kWindow) return ThroughWindow(node, std::move(frame));
    if (node.op == Op::kUnfold) return ThroughUnfold(node, std::move(frame));
    if (node.op == Op::kGather) return ThroughGather(node, std::move(frame));
    return ThroughElementwise(node, frame);
  }

  // The frame is that of a value to whose shape this one broadcasts.
  NodeId TakeBroadcast(NodeId id, Frame frame) {
    const Shape& shape = ShapeAt(id);
    frame.coordinates.erase(frame.coordinates.begin(), frame.coordinates.end() - std::ssize(shape));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) frame.coordinates[axis] = {.steps = Shape(frame.shape.size(), 0)};
    }
    return Take(id, frame);
  }

  NodeId ThroughElementwise(const Node& node, const Frame& frame) {
    Node moved = node;
    for (NodeId& operand : moved.operands) operand = TakeBroadcast(operand, frame);
    if (DividesIntegers(node.op, node.type.dtype)) {
      if (const std::optional<NodeId> is_valid = math_.AllValid(frame)) {
        moved.operands[1] =
            b_.Apply(Op::kSelect, {*is_valid, moved.operands[1], b_.Literal(node.type.dtype, 1)});
      }
    }
    return b_.Add(std::move(moved));
  }

  NodeId ThroughWindow(const Node& node, Frame frame) {
    const Attributes& window = node.attributes;
    const Extent& source = ShapeAt(node.operands[0])[window.axes[0]];
    Coordinate& coordinate = frame.coordinates[window.axes[0]];
    coordinate = math_.Stepped(coordinate, window.start, window.step, frame.shape);
    if (bounds_.IsInside(window, source)) return Take(node.operands[0], frame);
    const NodeId is_inside = math_.InRange(math_.Evaluate(coordinate, frame.shape), source);
    coordinate.is_valid = math_.Both(coordinate.is_valid, is_inside);
    return b_.Apply(Op::kSelect,
                    {is_inside, Take(node.operands[0], frame), b_.Literal(node.type.dtype, 0)});
  }

  NodeId ThroughUnfold(const Node& node, Frame frame) {
    const auto run = frame.coordinates.begin() + node.attributes.axes[0];
    *run = math_.Flatten({run, 2}, {node.attributes.step, 1}, frame.shape);
    frame.coordinates.erase(run + 1);
    return Take(node.operands[0], frame);
  }

  NodeId ThroughGather(const Node& node, Frame frame) {
    const int axis = node.attributes.axes[0];
    const std::optional<NodeId> is_wanted = math_.AllValid(frame);
    const auto first = frame.coordinates.begin() + axis;
    const auto last = first + std::ssize(ShapeAt(node.operands[1]));
    const NodeId index = Take(node.operands[1], {frame.shape, {first, last}});
    const NodeId is_inside = math_.InRange(index, ShapeAt(node.operands[0])[axis]);
    frame.coordinates.insert(
        frame.coordinates.erase(first, last),
        {0, Shape(frame.shape.size(), 0), b_.Cast(index, math_.dtype()), is_inside});
    const NodeId fails = math_.Both(is_wanted, b_.Apply(Op::kLogicalNot, {is_inside})).value();
    return b_.Apply(Op::kCheckIndex, {Take(node.operands[0], frame), fails});
  }

  NodeId ThroughReshape(const Node& node, const Frame& frame) {
    const Shape& to = node.type.shape;
    Frame inner = {frame.shape};
    for (const auto& [from, begin, end] : GroupAxes(ShapeAt(node.operands[0]), to)) {
      const Coordinate position =
          math_.Flatten(std::span(frame.coordinates).subspan(begin, end - begin),
                        DenseStrides({to.begin() + begin, to.begin() + end}), frame.shape);
      if (from.size() == 1) {
        inner.coordinates.push_back(position);
      } else if (const std::optional<NodeId> value =
                     TakeInFinerFrame(node, frame, position, from, begin, end)) {
        return *value;
      } else {
        const std::vector<Coordinate> digits = math_.Unflatten(position, from, frame.shape);
        inner.coordinates.insert(inner.coordinates.end(), digits.begin(), digits.end());
      }
    }
    return Take(node.operands[0], inner);
  }

  // If an axis of the frame is just some of the operand's axes merged, dividing it into those saves
  // the kernel from dividing every index.
  std::optional<NodeId> TakeInFinerFrame(const Node& node, Frame frame, const Coordinate& position,
                                         const Shape& parts, size_t begin, size_t end) {
    const std::optional<int> axis = frame.AxisFollowed(position, ElementCount(parts));
    if (keeps_frame_ || !axis || position.is_valid ||
        frame.shape.size() + parts.size() - 1 > kMaxRank)
      return std::nullopt;
    const auto divide = [&](Shape& shape, const Shape& into) {
      shape.insert(shape.erase(shape.begin() + *axis), into.begin(), into.end());
    };
    const Shape coarse = frame.shape;
    divide(frame.shape, parts);
    for (Coordinate& coordinate : frame.coordinates) {
      divide(coordinate.steps, Shape(parts.size(), 0));
      for (std::optional<NodeId>* part : {&coordinate.extra, &coordinate.is_valid}) {
        Shape shape = *part ? b_.type(**part).shape : Shape();
        if (shape.empty()) continue;
        divide(shape, shape[*axis] == 1 ? Shape(parts.size(), 1) : parts);
        *part = b_.Reshape(**part, shape);
      }
    }
    const auto digits = Frame::Identity(frame.shape).coordinates;
    auto& coordinates = frame.coordinates;
    coordinates.insert(coordinates.erase(coordinates.begin() + begin, coordinates.begin() + end),
                       digits.begin() + *axis, digits.begin() + *axis + std::ssize(parts));
    Node finer = node;
    Shape& shape = finer.type.shape;
    shape.insert(shape.erase(shape.begin() + begin, shape.begin() + end), parts.begin(),
                 parts.end());
    return b_.Reshape(b_.Broadcast(ThroughReshape(finer, frame), frame.shape), coarse);
  }

  const Graph& graph_;
  GraphBuilder b_;
  CoordinateMath math_;
  const KnownBounds bounds_;
  std::vector<bool> is_overread_;
  // A convolution's left operand becomes one fetch with the matrix's own axes, whose offset is
  // computed from the row and the column.
  std::vector<bool> is_unfolded_matrix_;
  std::map<NodeId, Replacement> replacements_;

  // Of the read that is being lowered.
  int moves_left_ = 0;
  bool keeps_frame_ = false;
  absl::flat_hash_map<std::pair<NodeId, Frame>, NodeId> taken_;
};

}  // namespace

Graph LowerIndexing(const Graph& graph) {
  const auto is_replaced = [](const Node& node) { return IsRead(node.op) || IsStrided(node); };
  return std::ranges::any_of(graph.nodes, is_replaced) ? Lowering(graph).Run() : graph;
}

}  // namespace opkiln
