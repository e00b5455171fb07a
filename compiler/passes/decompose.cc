#include "compiler/passes/decompose.h"

#include <utility>

#include "compiler/passes/rewrite.h"

namespace opkiln {
namespace {

NodeId ReduceBools(GraphBuilder& b, const Node& node) {
  const NodeId reduced = b.Reduce(node.op, b.Cast(node.operands[0], DType::kI32),
                                  node.attributes.axes, node.attributes.keep_dims);
  // A comparison, since a cast would take the maximum of no elements for true.
  return b.Apply(Op::kGreater, {reduced, b.Literal(DType::kI32, 0)});
}

NodeId DecomposeNode(GraphBuilder& b, Node node) {
  if (node.type.dtype == DType::kBool) {
    if (node.op == Op::kMaximum) return b.Apply(Op::kLogicalOr, node.operands);
    if (node.op == Op::kMinimum) return b.Apply(Op::kLogicalAnd, node.operands);
    if (node.op == Op::kReduceMax || node.op == Op::kReduceMin) return ReduceBools(b, node);
  }
  return b.Add(std::move(node));
}

}  // namespace

Graph Decompose(const Graph& graph) {
  GraphBuilder builder;
  return Rewrite(graph, builder,
                 [&](Node node) { return DecomposeNode(builder, std::move(node)); });
}

}  // namespace opkiln
