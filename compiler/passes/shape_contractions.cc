#include "compiler/passes/shape_contractions.h"

#include <algorithm>
#include <bit>

#include "compiler/graph/attention_pattern.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/patterns.h"
#include "compiler/graph/prune.h"
#include "compiler/passes/rewrite.h"

namespace opkiln {
namespace {

constexpr int64_t kFewColumns = 8;
// Threads that share a result this small would all pack the same operands.
constexpr int64_t kMaxSplitResult = 192 * 192;
constexpr int64_t kMinPartDepth = 1024;
constexpr int64_t kMaxDepthParts = 16;
// Whole vectors of any dtype.
constexpr int64_t kPartDepthUnit = 32;

NodeId TransposeMatrices(GraphBuilder& b, NodeId x) {
  return b.Transpose(x, LastTwoSwapped(b.type(x).shape.size()));
}

// How a value's matrices are wanted, after any casts and transpositions of them.
struct Orientations {
  bool plain = false;
  bool transposed = false;
};

std::vector<Orientations> FindOrientations(const Graph& graph) {
  std::vector<Orientations> wanted(graph.nodes.size());
  for (const NodeId id : ResultsOf(graph)) wanted[id].plain = true;
  for (size_t id = graph.nodes.size(); id-- > 0;) {
    const Node& node = graph.nodes[id];
    Orientations of_operands = {.plain = true};
    if (node.op == Op::kCast) of_operands = wanted[id];
    if (TransposesMatrices(node))
      of_operands = {.plain = wanted[id].transposed, .transposed = wanted[id].plain};
    for (const NodeId operand : node.operands) {
      wanted[operand].plain |= of_operands.plain;
      wanted[operand].transposed |= of_operands.transposed;
    }
  }
  return wanted;
}

bool IsThin(const Extent& length, const Extent& across) {
  return length.IsAtMost(kFewColumns) && IsLikelyLess(length * 4, across);
}

int64_t DepthParts(const Shape& left, const Shape& right) {
  if (!IsStatic(left) || !IsStatic(right) || left.size() == kMaxRank || ElementCount(left) == 0)
    return 1;
  const int64_t depth = left.back().value();
  if (ElementCount(left).value() / depth >
      kMaxSplitResult / std::max<int64_t>(right.back().value(), 1))
    return 1;
  const int64_t narrowest = std::min(left[left.size() - 2].value(), right.back().value());
  // Against a few rows nothing is packed, so threads can share many columns at no cost.
  if (narrowest <= 2 * kFewColumns && right.back().value() >= kMinPartDepth) return 1;
  return static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>(depth / kMinPartDepth, 1, kMaxDepthParts)));
}

NodeId ContractInParts(GraphBuilder& b, NodeId left, NodeId right, DType dtype) {
  Shape left_shape = b.type(left).shape;
  Shape right_shape = b.type(right).shape;
  const int64_t parts = DepthParts(left_shape, right_shape);
  if (parts == 1) return b.Contract(left, right, dtype);
  const int row = static_cast<int>(left_shape.size()) - 2;
  const int64_t depth = left_shape.back().value();
  const int64_t part = depth / parts / kPartDepthUnit * kPartDepthUnit;
  const int64_t whole = depth % parts == 0 ? depth : part * parts;
  const auto slice = [&](NodeId x, int axis, int64_t start, int64_t length) {
    return length == depth ? x : b.Window(x, axis, start, length);
  };
  left_shape.back() = right_shape[row] = whole / parts;
  left_shape.insert(left_shape.end() - 1, parts);
  right_shape.insert(right_shape.end() - 2, parts);
  std::vector<int> parts_outside = LastTwoSwapped(left_shape.size() - 1);
  parts_outside.push_back(row + 2);
  const NodeId sums =
      b.Contract(b.Transpose(b.Reshape(slice(left, row + 1, 0, whole), left_shape), parts_outside),
                 b.Reshape(slice(right, row, 0, whole), right_shape), dtype);
  const NodeId total = b.Reduce(Op::kReduceSum, sums, {row});
  if (whole == depth) return total;
  const NodeId rest = b.Contract(slice(left, row + 1, whole, depth - whole),
                                 slice(right, row, whole, depth - whole), dtype);
  return b.Apply(Op::kAdd, {total, rest});
}

NodeId ShapeContraction(GraphBuilder& b, const Node& node, bool is_used_transposed) {
  const auto& [dtype, shape] = node.type;
  const NodeId left = node.operands[0];
  const NodeId right = node.operands[1];
  if (b.type(left).shape.back() == 1) {
    const NodeId product = b.Apply(Op::kMul, {b.CastByF32(left, dtype), b.CastByF32(right, dtype)});
    // As with a longer K, the sum starts from +0.
    return b.Apply(Op::kAdd, {product, b.Literal(dtype, 0)});
  }
  // Only a left operand can be read through a table of offsets.
  if (IsUnfolded(b.graph(), left)) return ContractInParts(b, left, right, dtype);
  const Extent& rows = shape[shape.size() - 2];
  if (IsThin(shape.back(), rows) || (is_used_transposed && !IsThin(rows, shape.back()))) {
    const NodeId first = TransposeMatrices(b, right);
    return TransposeMatrices(b, ContractInParts(b, first, TransposeMatrices(b, left), dtype));
  }
  return ContractInParts(b, left, right, dtype);
}

}  // namespace

Graph ShapeContractions(const Graph& graph) {
  if (std::ranges::count(graph.nodes, Op::kContract, &Node::op) == 0) return graph;
  const std::vector<Orientations> wanted = FindOrientations(graph);
  const AttentionPatterns attention(graph);
  GraphBuilder builder;
  return RewriteById(graph, builder, [&](NodeId id, Node node) {
    if (node.op != Op::kContract) return builder.Add(std::move(node));
    if (attention.RoleOf(id) == AttentionRole::kProduct &&
        attention.RoleOf(graph.nodes[id].operands[0]) != AttentionRole::kPerScore) {
      const NodeId scores = TransposeMatrices(builder, node.operands[1]);
      return TransposeMatrices(
          builder,
          builder.Contract(scores, TransposeMatrices(builder, node.operands[0]), node.type.dtype));
    }
    if (attention.RoleOf(id) != AttentionRole::kNone) return builder.Add(std::move(node));
    return ShapeContraction(builder, node, /*is_used_transposed=*/!wanted[id].plain);
  });
}

}  // namespace opkiln
