#include "compiler/passes/fold_tables.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/graph/number.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/prune.h"
#include "compiler/interpreter/element.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/passes/rewrite.h"

namespace opkiln {
namespace {

// A larger table costs the kernel more to read, and the cache more to keep, than it saves.
constexpr int64_t kMaxFoldedElements = 1 << 14;
constexpr int64_t kMaxWork = 1 << 20;
constexpr int64_t kMaxBarrierWork = 1 << 17;

bool IsKnown(const Node& node) { return node.op == Op::kConstant || node.op == Op::kTable; }

// The last bit of an f64 would depend on the worker's C library.
bool CanFold(const Node& node) {
  return node.op != Op::kContract && (node.type.dtype != DType::kF64 || !IsElementary(node.op));
}

// The elements that computing the node touches, if it may be folded.
std::optional<int64_t> WorkToFold(const Graph& graph, const Node& node) {
  if (node.op == Op::kBarrier || !CanFold(node)) return std::nullopt;
  Extent largest = ElementCount(node.type.shape);
  bool reads_table = false;
  for (const NodeId id : node.operands) {
    const Node& operand = graph.nodes[id];
    if (!IsKnown(operand) || !IsStatic(operand.type.shape)) return std::nullopt;
    reads_table |= operand.op == Op::kTable;
    largest = LikelyMax(largest, ElementCount(operand.type.shape));
  }
  if (!reads_table || !IsStatic(node.type.shape) || largest.MayExceed(kMaxFoldedElements))
    return std::nullopt;
  return largest.value();
}

NodeId AsConstant(GraphBuilder& builder, const Tensor& tensor) {
  const DType dtype = tensor.type.dtype;
  std::vector<Scalar> values;
  for (int64_t i = 0; i < tensor.size(); ++i)
    values.push_back(LoadElement(dtype, tensor.bytes.data(), i).ToScalar(dtype));
  const auto is_first = [&](const Scalar& value) {
    return ScalarBits(value) == ScalarBits(values[0]);
  };
  if (!values.empty() && std::ranges::all_of(values, is_first))
    return builder.Constant(tensor.type, values[0]);
  return builder.Table(tensor.type, values);
}

std::optional<NodeId> Fold(GraphBuilder& builder, Node node) {
  GraphBuilder alone;
  for (NodeId& operand : node.operands) operand = alone.Add(builder.node(operand));
  alone.AddOutput("value", alone.Add(std::move(node)));
  const auto results = Interpret(alone.graph(), {}, Precision::kRoundEachOp);
  if (!results.ok()) return std::nullopt;
  return AsConstant(builder, results->front());
}

// A small value that depends on no input and must be stored is stored in the code. Its kernels
// would take longer to compile than it takes to compute.
Graph FoldBarriers(const Graph& graph) {
  GraphBuilder constants;
  std::vector<std::optional<NodeId>> copies;
  std::map<NodeId, size_t> positions;  // Of each barrier among the results.
  for (Node node : graph.nodes) {
    const auto id = static_cast<NodeId>(copies.size());
    std::optional<NodeId>& copy = copies.emplace_back();
    if (node.op == Op::kInput || !node.attributes.length.is_static() || !CanFold(node) ||
        !IsStatic(node.type.shape) || !node.attributes.start.is_static() ||
        ElementCount(node.type.shape).MayExceed(kMaxFoldedElements) ||
        !std::ranges::all_of(node.operands,
                             [&](NodeId operand) { return copies[operand].has_value(); }))
      continue;
    for (NodeId& operand : node.operands) operand = copies[operand].value();
    copy = constants.Add(std::move(node));
    if (graph.nodes[id].op != Op::kBarrier) continue;
    positions.emplace(id, positions.size());
    constants.AddOutput(absl::StrCat("barrier", id), *copy);
  }
  if (positions.empty()) return graph;
  const Graph needed = Prune(constants.graph());
  int64_t work = 0;
  for (const Node& node : needed.nodes) work += ElementCount(node.type.shape).value();
  if (work > kMaxBarrierWork) return graph;
  const auto results = Interpret(needed, {}, Precision::kRoundEachOp);
  if (!results.ok()) return graph;
  GraphBuilder builder;
  return RewriteById(graph, builder, [&](NodeId id, Node node) {
    const auto position = positions.find(id);
    return position != positions.end() ? AsConstant(builder, (*results)[position->second])
                                       : builder.Add(std::move(node));
  });
}

Graph FoldFromTables(const Graph& graph) {
  if (std::ranges::count(graph.nodes, Op::kTable, &Node::op) == 0) return graph;
  GraphBuilder builder;
  int64_t work_left = kMaxWork;
  return Rewrite(graph, builder, [&](Node node) {
    const std::optional<int64_t> work = WorkToFold(builder.graph(), node);
    if (work && *work <= work_left) {
      work_left -= *work;
      if (const std::optional<NodeId> folded = Fold(builder, node)) return *folded;
    }
    return builder.Add(std::move(node));
  });
}

}  // namespace

Graph FoldTables(const Graph& graph) {
  const bool has_barriers = std::ranges::count(graph.nodes, Op::kBarrier, &Node::op) != 0;
  return FoldFromTables(has_barriers ? FoldBarriers(graph) : graph);
}

}  // namespace opkiln
