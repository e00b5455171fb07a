#include "compiler/passes/decompose.h"

#include <algorithm>
#include <utility>

#include "compiler/graph/op_table.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/widen.h"

namespace opkiln {
namespace {

NodeId Reciprocal(GraphBuilder& b, NodeId x) {
  return b.Apply(Op::kDiv, {b.Literal(b.type(x).dtype, 1), x});
}

NodeId Rsqrt(GraphBuilder& b, NodeId x) { return Reciprocal(b, b.Apply(Op::kSqrt, {x})); }

NodeId ReduceBools(GraphBuilder& b, Op extreme, const Node& node) {
  const NodeId reduced = b.Reduce(extreme, b.Cast(node.operands[0], DType::kI32),
                                  node.attributes.axes, node.attributes.keep_dims);
  // A comparison, since a cast would take the maximum of no elements for true.
  return b.Apply(Op::kGreater, {reduced, b.Literal(DType::kI32, 0)});
}

NodeId Mean(GraphBuilder& b, NodeId x, const std::vector<int>& axes, bool keep_dims) {
  Extent count = 1;
  for (const int axis : axes) count *= b.type(x).shape[axis];
  const DType dtype = b.type(x).dtype;
  const NodeId divisor = count.is_static() ? b.Literal(dtype, static_cast<double>(count.value()))
                                           : b.Cast(b.Size(count), dtype);
  return b.Apply(Op::kDiv, {b.Reduce(Op::kReduceSum, x, axes, keep_dims), divisor});
}

NodeId Softmax(GraphBuilder& b, NodeId x, const std::vector<int>& axes) {
  const NodeId peak = b.Reduce(Op::kReduceMax, x, axes, /*keep_dims=*/true);
  const NodeId weight = b.Apply(Op::kExp, {b.Apply(Op::kSub, {x, peak})});
  return b.Apply(Op::kDiv, {weight, b.Reduce(Op::kReduceSum, weight, axes, /*keep_dims=*/true)});
}

// The variance is a second sweep, over the deviations, so that it does not cancel.
NodeId LayerNorm(GraphBuilder& b, const Node& node) {
  const NodeId x = node.operands[0];
  const std::vector<int>& axes = node.attributes.axes;
  const NodeId deviation = b.Apply(Op::kSub, {x, Mean(b, x, axes, /*keep_dims=*/true)});
  const NodeId variance =
      Mean(b, b.Apply(Op::kMul, {deviation, deviation}), axes, /*keep_dims=*/true);
  const NodeId epsilon = b.Literal(node.type.dtype, std::get<double>(node.attributes.value));
  const NodeId normal =
      b.Apply(Op::kMul, {deviation, Rsqrt(b, b.Apply(Op::kAdd, {variance, epsilon}))});
  return b.Apply(Op::kAdd, {b.Apply(Op::kMul, {normal, node.operands[1]}), node.operands[2]});
}

NodeId DecomposeBoolOp(GraphBuilder& b, Node node) {
  switch (node.op) {
    case Op::kMaximum:
      return b.Apply(Op::kLogicalOr, node.operands);
    case Op::kMinimum:
      return b.Apply(Op::kLogicalAnd, node.operands);
    case Op::kReduceAny:
    case Op::kReduceMax:
      return ReduceBools(b, Op::kReduceMax, node);
    case Op::kReduceAll:
    case Op::kReduceMin:
      return ReduceBools(b, Op::kReduceMin, node);
    default:
      return b.Add(std::move(node));
  }
}

NodeId DecomposeNode(GraphBuilder& b, Node node) {
  if (node.type.dtype == DType::kBool) return DecomposeBoolOp(b, std::move(node));
  switch (node.op) {
    case Op::kRsqrt:
      return Rsqrt(b, node.operands[0]);
    case Op::kReciprocal:
      return Reciprocal(b, node.operands[0]);
    case Op::kReduceMean:
      return Mean(b, node.operands[0], node.attributes.axes, node.attributes.keep_dims);
    case Op::kSoftmax:
      return Softmax(b, node.operands[0], node.attributes.axes);
    case Op::kLayerNorm:
      return LayerNorm(b, node);
    default:
      return b.Add(std::move(node));
  }
}

bool IsHalfComposite(const Node& node) {
  return InfoOf(node.op).composite && IsHalf(node.type.dtype);
}

}  // namespace

Graph Decompose(const Graph& graph) {
  if (std::ranges::any_of(graph.nodes, IsHalfComposite)) return Decompose(Widen(graph));
  GraphBuilder builder;
  return Rewrite(graph, builder,
                 [&](Node node) { return DecomposeNode(builder, std::move(node)); });
}

}  // namespace opkiln
