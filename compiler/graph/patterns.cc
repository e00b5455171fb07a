#include "compiler/graph/patterns.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/graph/number.h"
#include "compiler/graph/op_table.h"

namespace opkiln {
namespace {

// What a chain of views and of one other operator starts from.
const Node& BelowViewsAnd(Op other, const Graph& graph, NodeId id) {
  // Keeps the walk short whatever a request holds.
  constexpr int kMaxChain = 32;
  const Node* node = &graph.nodes[id];
  for (int i = 0; i < kMaxChain; ++i) {
    if (node->op != other && InfoOf(node->op).kind != OpKind::kView) break;
    node = &graph.nodes[node->operands[0]];
  }
  return *node;
}

}  // namespace

bool IsMasked(const Graph& graph, NodeId id) {
  const Node& node = BelowViewsAnd(Op::kCast, graph, id);
  if (node.op != Op::kSelect) return false;
  const Node& otherwise = BelowViewsAnd(Op::kCast, graph, node.operands[2]);
  return otherwise.op == Op::kConstant && ScalarBits(otherwise.attributes.value) == 0;
}

std::vector<int> LastTwoSwapped(size_t rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[rank - 2], axes[rank - 1]);
  return axes;
}

std::vector<int> ChannelsLastOrder(size_t rank, bool is_inverse) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, is_inverse ? order.end() - 1 : order.begin() + 2, order.end());
  return order;
}

NodeId WithoutReshapes(const Graph& graph, NodeId id) {
  while (graph.nodes[id].op == Op::kReshape) id = graph.nodes[id].operands[0];
  return id;
}

std::vector<NodeId> UpdatesInPlace(const Graph& graph, const Assignment& assignment) {
  std::vector<NodeId> updates;
  if (!graph.nodes[assignment.input].attributes.strides.empty()) return updates;
  NodeId id = WithoutReshapes(graph, assignment.value);
  for (; IsScatter(graph.nodes[id].op); id = WithoutReshapes(graph, graph.nodes[id].operands[0]))
    updates.push_back(id);
  if (id != assignment.input) return {};
  return {updates.rbegin(), updates.rend()};
}

bool IsUnfolded(const Graph& graph, NodeId id) {
  return BelowViewsAnd(Op::kWindow, graph, id).op == Op::kUnfold;
}

}  // namespace opkiln
