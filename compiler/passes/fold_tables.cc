#include "compiler/passes/fold_tables.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/graph/number.h"
#include "compiler/graph/op_table.h"
#include "compiler/interpreter/element.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/passes/rewrite.h"

namespace opkiln {
namespace {

// A larger table costs the kernel more to read, and the cache more to keep, than it saves.
constexpr int64_t kMaxFoldedElements = 1 << 14;
constexpr int64_t kMaxWork = 1 << 20;

bool IsKnown(const Node& node) { return node.op == Op::kConstant || node.op == Op::kTable; }

// The elements that computing the node touches, if it may be folded.
std::optional<int64_t> WorkToFold(const Graph& graph, const Node& node) {
  // The last bit of an f64 would depend on the worker's C library.
  if (node.op == Op::kBarrier || node.op == Op::kContract ||
      (node.type.dtype == DType::kF64 && IsElementary(node.op)))
    return std::nullopt;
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

std::optional<NodeId> Fold(GraphBuilder& builder, Node node) {
  GraphBuilder alone;
  for (NodeId& operand : node.operands) operand = alone.Add(builder.node(operand));
  alone.AddOutput("value", alone.Add(std::move(node)));
  const auto results = Interpret(alone.graph(), {}, Precision::kRoundEachOp);
  if (!results.ok()) return std::nullopt;

  const Tensor& tensor = results->front();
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

}  // namespace

Graph FoldTables(const Graph& graph) {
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

}  // namespace opkiln
