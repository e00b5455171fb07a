#include "compiler/passes/decompose.h"

#include <utility>

#include "compiler/passes/rewrite.h"

namespace opkiln {
namespace {

NodeId ReduceBools(GraphBuilder& b, Op extreme, const Node& node) {
  const NodeId reduced = b.Reduce(extreme, b.Cast(node.operands[0], DType::kI32),
                                  node.attributes.axes, node.attributes.keep_dims);
  // A comparison, since a cast would take the maximum of no elements for true.
  return b.Apply(Op::kGreater, {reduced, b.Literal(DType::kI32, 0)});
}

NodeId DecomposeNode(GraphBuilder& b, Node node) {
  if (node.type.dtype != DType::kBool) return b.Add(std::move(node));
  switch (node.op) {
    case Op::kMaximum:
      return b.Apply(Op::kLogicalOr, node.operands);
    case Op::kMinimum:
      return b.Apply(Op::kLogicalAnd, node.operands);
    case Op::kReduceMax:
      return ReduceBools(b, Op::kReduceMax, node);
    case Op::kReduceMin:
      return ReduceBools(b, Op::kReduceMin, node);
    default:
      return b.Add(std::move(node));
  }
}

}  // namespace

Graph Decompose(const Graph& graph) {
  GraphBuilder builder;
  return Rewrite(graph, builder,
                 [&](Node node) { return DecomposeNode(builder, std::move(node)); });
}

}  // namespace opkiln
