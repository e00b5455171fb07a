#include "compiler/passes/expand_contractions.h"

#include <algorithm>

#include "compiler/graph/infer.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/patterns.h"
#include "compiler/graph/spelling.h"
#include "compiler/passes/overread_values.h"
#include "compiler/passes/rewrite.h"

namespace opkiln {
namespace {

// [batch, M, K, N].
Shape TermsOf(const Graph& graph, const Node& contraction) {
  const Shape& shape = contraction.type.shape;
  return {ElementCount({shape.begin(), shape.end() - 2}), shape[shape.size() - 2],
          graph.nodes[contraction.operands[0]].type.shape.back(), shape.back()};
}

// An operand is not computed again for each term, and leaves the product too small to be stored.
NodeId InMemory(GraphBuilder& b, NodeId operand) {
  if (IsUnfolded(b.graph(), operand)) return operand;
  NodeId source = operand;
  while (InfoOf(b.node(source).op).kind == OpKind::kView) source = b.node(source).operands[0];
  return IsInMemory(b.node(source).op) ? operand : b.Apply(Op::kBarrier, {operand});
}

NodeId SumOfProducts(GraphBuilder& b, const Node& node) {
  const Shape terms = TermsOf(b.graph(), node);
  const auto factor = [&](size_t position, int missing_axis) {
    Shape shape = terms;
    shape[missing_axis] = 1;
    return b.Reshape(b.CastByF32(InMemory(b, node.operands[position]), node.type.dtype), shape);
  };
  const NodeId products = b.Apply(Op::kMul, {factor(0, 3), factor(1, 1)});
  return b.Reshape(b.Reduce(Op::kReduceSum, products, {2}), node.type.shape);
}

}  // namespace

Graph ExpandContractions(const Graph& graph) {
  if (std::ranges::count(graph.nodes, Op::kContract, &Node::op) == 0) return graph;
  GraphBuilder builder;
  return Rewrite(graph, builder, [&](Node node) {
    return node.op == Op::kContract ? SumOfProducts(builder, node) : builder.Add(std::move(node));
  });
}

absl::Status CheckExpandable(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (node.op != Op::kContract) continue;
    if (const absl::Status fits = CheckShape(TermsOf(graph, node)); !fits.ok())
      return Within("a matrix product has too many terms for this target", fits);
  }
  return absl::OkStatus();
}

}  // namespace opkiln
