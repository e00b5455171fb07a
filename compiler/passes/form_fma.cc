#include "compiler/passes/form_fma.h"

#include <utility>
#include <vector>

#include "compiler/graph/op_table.h"
#include "compiler/graph/prune.h"
#include "compiler/passes/rewrite.h"

namespace opkiln {
namespace {

// By node: whether a divisor is computed from it with no reduction between. Near a pole, a quotient
// magnifies the last bit of such a value without bound, so it is rounded just as the graph says.
std::vector<bool> FindDivisorInputs(const Graph& graph) {
  std::vector<bool> feeds(graph.nodes.size(), false);
  for (size_t id = graph.nodes.size(); id-- > 0;) {
    const Node& node = graph.nodes[id];
    if (node.op == Op::kDiv) feeds[node.operands[1]] = true;
    const OpKind kind = InfoOf(node.op).kind;
    if (!feeds[id] || kind == OpKind::kReduction || kind == OpKind::kContraction) continue;
    for (const NodeId operand : node.operands) feeds[operand] = true;
  }
  return feeds;
}

// By node: the position of the operand that it absorbs, or -1.
std::vector<int> ChooseProducts(const Graph& graph) {
  std::vector<int> uses(graph.nodes.size(), 0);
  for (const NodeId id : ResultsOf(graph)) ++uses[id];
  for (const Node& node : graph.nodes) {
    for (const NodeId operand : node.operands) ++uses[operand];
  }
  const std::vector<bool> feeds_divisor = FindDivisorInputs(graph);
  std::vector<int> chosen(graph.nodes.size(), -1);
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (node.op != Op::kAdd && node.op != Op::kSub) continue;
    if (!IsFloat(node.type.dtype) || feeds_divisor[id]) continue;
    for (const int position : {1, 0}) {
      const NodeId operand = node.operands[position];
      const Node& product = graph.nodes[operand];
      // A broadcast product is cheaper to compute once, outside the loop.
      if (product.op == Op::kMul && uses[operand] == 1 && product.type == node.type)
        chosen[id] = position;
    }
  }
  return chosen;
}

NodeId Absorb(GraphBuilder& b, const Node& sum, int position) {
  std::vector<NodeId> operands = b.node(sum.operands[position]).operands;
  operands.push_back(sum.operands[1 - position]);
  if (sum.op == Op::kSub) {
    NodeId& negated = position == 0 ? operands.back() : operands.front();
    negated = b.Apply(Op::kNeg, {negated});
  }
  return b.Apply(Op::kFma, std::move(operands));
}

}  // namespace

Graph FormFma(const Graph& graph) {
  const std::vector<int> chosen = ChooseProducts(graph);
  GraphBuilder builder;
  return RewriteById(graph, builder, [&](NodeId id, Node node) {
    return chosen[id] < 0 ? builder.Add(std::move(node)) : Absorb(builder, node, chosen[id]);
  });
}

}  // namespace opkiln
