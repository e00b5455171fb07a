#include "compiler/passes/widen.h"

#include <algorithm>
#include <utility>

#include "compiler/graph/op_table.h"
#include "compiler/passes/overread_values.h"
#include "compiler/passes/rewrite.h"

// In the new graph a node of a half type holds only values of that type, and a half value that has
// not been rounded is an f32 node.

namespace opkiln {
namespace {

NodeId Widened(GraphBuilder& builder, NodeId id) {
  const Node& node = builder.node(id);
  if (!IsHalf(node.type.dtype)) return id;
  if (node.op != Op::kConstant) return builder.Cast(id, DType::kF32);
  return builder.Constant({DType::kF32, node.type.shape}, node.attributes.value);
}

NodeId WidenNode(GraphBuilder& builder, Node node) {
  const OpKind kind = InfoOf(node.op).kind;
  const bool only_moves = kind == OpKind::kView || kind == OpKind::kBarrier || IsRead(node.op);
  const auto dtype_of = [&](NodeId id) { return builder.type(id).dtype; };
  const auto is_like_first = [&](NodeId id) { return dtype_of(id) == dtype_of(node.operands[0]); };
  const bool moves_one_dtype =
      (node.op == Op::kConcat && std::ranges::all_of(node.operands, is_like_first)) ||
      (node.op == Op::kScatterAssign && is_like_first(node.operands[2]));
  if (only_moves || moves_one_dtype) return builder.Add(std::move(node));
  // A back end widens these as it reads them, or has instructions for them.
  if (node.op == Op::kContract && dtype_of(node.operands[0]) == dtype_of(node.operands[1]))
    return builder.Add(std::move(node));
  if (node.op == Op::kCast && dtype_of(node.operands[0]) == node.type.dtype)
    return node.operands[0];
  for (NodeId& operand : node.operands) operand = Widened(builder, operand);
  if (node.op == Op::kCast && builder.type(node.operands[0]).dtype == node.type.dtype) {
    return node.operands[0];
  }
  return builder.Add(std::move(node));
}

}  // namespace

Graph Widen(const Graph& graph) {
  GraphBuilder builder;
  return Rewrite(
      graph, builder, [&](Node node) { return WidenNode(builder, std::move(node)); },
      [&](NodeId value, DType dtype) {
        return builder.type(value).dtype == dtype ? value : builder.Cast(value, dtype);
      });
}

}  // namespace opkiln
