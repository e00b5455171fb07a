#include "compiler/passes/update_in_place.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/graph/builder.h"
#include "compiler/graph/infer.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/patterns.h"
#include "compiler/passes/overread_values.h"
#include "compiler/passes/rewrite.h"

namespace opkiln {
namespace {

// A scatter into a tensor that was cast for it.
struct WidenedScatter {
  NodeId narrow = 0;
  NodeId scatter = 0;
};

// Whether a cast there and back gives each value again.
bool IsLossless(DType narrow, DType wide) {
  return narrow == DType::kBool || (IsHalf(narrow) && wide == DType::kF32);
}

std::optional<WidenedScatter> ScatterBelow(const Graph& graph, const Node& cast) {
  if (cast.op != Op::kCast) return std::nullopt;
  const NodeId id = WithoutReshapes(graph, cast.operands[0]);
  const Node& scatter = graph.nodes[id];
  if (!IsScatter(scatter.op) || HasIndexPerUpdate(scatter, graph.nodes)) return std::nullopt;
  const Node& base = graph.nodes[WithoutReshapes(graph, scatter.operands[0])];
  if (base.op != Op::kCast || graph.nodes[base.operands[0]].type.dtype != cast.type.dtype ||
      !IsLossless(cast.type.dtype, base.type.dtype))
    return std::nullopt;
  const Extent updates = ElementCount(graph.nodes[scatter.operands[2]].type.shape);
  const Extent all = ElementCount(scatter.type.shape);
  // Each update then moves several times.
  if (all.is_static() && updates.is_static() && 4 * updates.value() >= all.value())
    return std::nullopt;
  return WidenedScatter{base.operands[0], id};
}

// The casts on the way from an input's old contents to its new ones.
std::vector<NodeId> CastsInPlace(const Graph& graph, const Assignment& assignment) {
  std::vector<NodeId> casts;
  for (NodeId id = WithoutReshapes(graph, assignment.value); id != assignment.input;
       id = WithoutReshapes(graph, id)) {
    if (IsScatter(graph.nodes[id].op)) {
      id = graph.nodes[id].operands[0];
    } else if (const std::optional<WidenedScatter> found = ScatterBelow(graph, graph.nodes[id])) {
      casts.push_back(std::exchange(id, found->narrow));
    } else {
      return {};
    }
  }
  return casts;
}

// Gathers a row for each index, and combines all updates of a row into one of its copies.
NodeId ScatterThroughCopies(GraphBuilder& b, NodeId narrow, const Node& scatter) {
  const int64_t axis = scatter.attributes.axes[0];
  const Extent count = ElementCount(b.type(scatter.operands[1]).shape);
  const NodeId indices = b.Reshape(scatter.operands[1], {count});
  const NodeId unset = b.Add({.op = Op::kEmpty, .type = {DType::kI64, {scatter.type.shape[axis]}}});
  const NodeId last_by_row =
      b.Apply(Op::kScatterAssign, {unset, indices, b.Iota({count})}, {.axis = 0});
  const NodeId last = b.Apply(Op::kGather, {last_by_row, indices}, {.axis = 0});

  const NodeId base = b.Reshape(narrow, scatter.type.shape);
  const NodeId copies =
      b.Cast(b.Apply(Op::kGather, {base, indices}, {.axis = axis}), scatter.type.dtype);
  const NodeId updates = b.Reshape(scatter.operands[2], b.type(copies).shape);
  const NodeId combined = b.Apply(scatter.op, {copies, last, updates}, {.axis = axis});
  // A row's last copy is the one that has its updates, and is also the last to be assigned.
  return b.Apply(Op::kScatterAssign, {base, indices, b.Cast(combined, b.type(base).dtype)},
                 {.axis = axis});
}

}  // namespace

Graph WidenUpdatedRowsOnly(const Graph& graph) {
  std::vector<bool> is_replaced(graph.nodes.size());
  for (const Assignment& assignment : graph.assignments) {
    for (const NodeId cast : CastsInPlace(graph, assignment)) is_replaced[cast] = true;
  }
  if (std::ranges::count(is_replaced, true) == 0) return graph;
  GraphBuilder b;
  return RewriteById(graph, b, [&](NodeId id, Node node) {
    const std::optional<WidenedScatter> found =
        is_replaced[id] ? ScatterBelow(b.graph(), node) : std::nullopt;
    if (!found) return b.Add(std::move(node));
    return b.Reshape(ScatterThroughCopies(b, found->narrow, Node(b.node(found->scatter))),
                     node.type.shape);
  });
}

Graph StoreUpdatesFirst(const Graph& graph) {
  std::vector<bool> is_update(graph.nodes.size());
  std::vector<bool> reads_updated(graph.nodes.size());
  for (const Assignment& assignment : graph.assignments) {
    for (const NodeId update : UpdatesInPlace(graph, assignment))
      is_update[update] = reads_updated[update] = reads_updated[assignment.input] = true;
  }
  if (std::ranges::count(is_update, true) == 0) return graph;
  GraphBuilder b;
  return RewriteById(graph, b, [&](NodeId id, Node node) {
    for (size_t position = 0; position < node.operands.size(); ++position) {
      if (!reads_updated[graph.nodes[id].operands[position]]) continue;
      if (!IsInMemory(node.op)) reads_updated[id] = true;
      if (is_update[id] && position > 0)
        node.operands[position] = b.Apply(Op::kBarrier, {node.operands[position]});
    }
    return b.Add(std::move(node));
  });
}

}  // namespace opkiln
