#include "compiler/passes/split_scans.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/graph/limits.h"
#include "compiler/passes/rewrite.h"

namespace opkiln {
namespace {

// The input is read twice, which pays only where rows are few and long.
constexpr int64_t kManyRows = 8;
constexpr int64_t kMinLength = 1 << 17;
constexpr int64_t kMinBlock = 512;
constexpr int64_t kMaxBlock = 8192;

std::optional<int64_t> BlockFor(const Node& node) {
  if (node.op != Op::kCumSum || !IsStatic(node.type.shape) ||
      std::ssize(node.type.shape) == kMaxRank)
    return std::nullopt;
  const int64_t length = node.type.shape[node.attributes.axes[0]].value();
  if (length < kMinLength || ElementCount(node.type.shape).value() >= kManyRows * length)
    return std::nullopt;
  for (int64_t block = kMaxBlock; block >= kMinBlock; --block) {
    if (length % block == 0) return block;
  }
  return std::nullopt;
}

NodeId InBlocks(GraphBuilder& b, const Node& scan, int64_t block) {
  const int axis = scan.attributes.axes[0];
  const int64_t count = scan.type.shape[axis].value() / block;
  Shape shape = scan.type.shape;
  shape[axis] = block;
  shape.insert(shape.begin() + axis, count);
  // As in a whole scan, floats are summed in f64.
  const DType wide = IsFloat(scan.type.dtype) ? DType::kF64 : scan.type.dtype;
  const NodeId blocks = b.Cast(b.Reshape(scan.operands[0], shape), wide);
  const NodeId totals =
      b.Apply(Op::kCumSum, {b.Reduce(Op::kReduceSum, blocks, {axis + 1}, true)}, {.axis = axis});

  const auto position_along = [&](int along) {
    Shape only(shape.size(), 1);
    only[along] = shape[along];
    return b.Iota(only, DType::kI32);
  };
  // Adding the window's zero to the first block would lose the sign of a -0.
  const NodeId zero = b.Literal(DType::kI32, 0);
  const NodeId is_later_head =
      b.Apply(Op::kLogicalAnd, {b.Apply(Op::kGreater, {position_along(axis), zero}),
                                b.Apply(Op::kEqual, {position_along(axis + 1), zero})});
  const NodeId carried = b.Apply(Op::kAdd, {blocks, b.Window(totals, axis, -1, count)});
  const NodeId sums = b.Apply(Op::kCumSum, {b.Apply(Op::kSelect, {is_later_head, carried, blocks})},
                              {.axis = axis + 1});
  return b.Reshape(b.Cast(sums, scan.type.dtype), scan.type.shape);
}

}  // namespace

Graph SplitScans(const Graph& graph) {
  if (std::ranges::none_of(graph.nodes,
                           [](const Node& node) { return BlockFor(node).has_value(); }))
    return graph;
  GraphBuilder builder;
  return Rewrite(graph, builder, [&](Node node) {
    const std::optional<int64_t> block = BlockFor(node);
    return block ? InBlocks(builder, node, *block) : builder.Add(std::move(node));
  });
}

}  // namespace opkiln
