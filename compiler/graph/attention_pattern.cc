#include "compiler/graph/attention_pattern.h"

#include <algorithm>
#include <map>
#include <optional>

#include "compiler/graph/op_table.h"
#include "compiler/graph/patterns.h"

namespace opkiln {
namespace {

// The scores of so few queries or keys take no more memory than the other operands.
constexpr int64_t kFewPositions = 16;
// Wider products are faster with blocks of their own.
constexpr int64_t kMaxHeadSize = 512;

bool IsHeadSize(const Extent& extent) {
  return extent != 0 && (!extent.is_static() || extent.IsAtMost(kMaxHeadSize));
}

// A transpose's permutation without the axes of one element, which `einsum` adds and moves. Empty
// for any other node.
std::vector<int> OrderOfLongAxes(const Node& node) {
  std::vector<int> sources;
  for (size_t axis = 0; node.op == Op::kTranspose && axis < node.type.shape.size(); ++axis) {
    if (node.type.shape[axis] != 1) sources.push_back(node.attributes.axes[axis]);
  }
  std::vector<int> order;
  order.reserve(sources.size());
  for (const int source : sources)
    order.push_back(static_cast<int>(
        std::ranges::count_if(sources, [&](int other) { return other < source; })));
  return order;
}

// Follows the result of every product that may give scores, and joins those that meet.
class ScoreTracer {
 public:
  enum class Form : uint8_t { kNone, kScores, kTransposed, kRows };

  struct Trace {
    Form form = Form::kNone;
    NodeId source = 0;  // Its parent in a union-find forest, whose roots are products.
  };

  explicit ScoreTracer(const Graph& graph) : graph_(graph), traces_(graph.nodes.size()) {
    for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
      const Node& node = graph.nodes[id];
      if (node.op != Op::kContract) {
        for (const NodeId operand : node.operands) Follow(operand, id);
      } else if (MayGiveScores(node)) {
        traces_[id] = {Form::kScores, id};
      }
    }
  }

  Form FormOf(NodeId id) const { return traces_[id].form; }

  // The first of all the products that meet this node's.
  NodeId SetOf(NodeId id) {
    while (traces_[id].source != id) id = traces_[id].source = traces_[traces_[id].source].source;
    return id;
  }

  // Whether it is `exp(scores - x)`, with one x for each row.
  bool IsSoftmaxNumerator(NodeId id) const {
    const Node& node = graph_.nodes[id];
    if (node.op != Op::kExp || FormOf(id) != Form::kScores) return false;
    const Node& shifted = graph_.nodes[node.operands[0]];
    if (shifted.op != Op::kSub && shifted.op != Op::kFma) return false;
    const Shape& shift = ShapeAt(shifted.operands.back());
    return !shift.empty() && shift.back() == 1 &&
           ElementCount(shift) * node.type.shape.back() == ElementCount(node.type.shape);
  }

 private:
  const Shape& ShapeAt(NodeId id) const { return graph_.nodes[id].type.shape; }

  bool MayGiveScores(const Node& product) const {
    const Shape& shape = product.type.shape;
    return IsFloat(product.type.dtype) && IsHeadSize(ShapeAt(product.operands[0]).back()) &&
           ElementCount(shape) != 0 && shape.back().MayExceed(kFewPositions) &&
           shape[shape.size() - 2].MayExceed(kFewPositions);
  }

  Form FormAfter(NodeId operand, const Node& node, const Shape& scores) const {
    const Shape& from = ShapeAt(operand);
    const Shape& to = node.type.shape;
    const OpKind kind = InfoOf(node.op).kind;
    const std::vector<int> order = OrderOfLongAxes(node);
    const bool keeps_order =
        (kind == OpKind::kElementwise || kind == OpKind::kView) && std::ranges::is_sorted(order);
    const bool keeps_count = ElementCount(from) == ElementCount(to);
    const bool transposes = order.size() >= 2 && order == LastTwoSwapped(order.size());
    switch (FormOf(operand)) {
      case Form::kScores:
        if (keeps_order && keeps_count) return Form::kScores;
        if (transposes) return Form::kTransposed;
        return kind == OpKind::kReduction && from.back() == scores.back() &&
                       node.attributes.axes == std::vector{static_cast<int>(from.size()) - 1}
                   ? Form::kRows
                   : Form::kNone;
      case Form::kTransposed:
        if (transposes) return Form::kScores;
        return keeps_order && keeps_count && kind == OpKind::kView ? Form::kTransposed
                                                                   : Form::kNone;
      case Form::kRows:
        if (keeps_order && keeps_count) return Form::kRows;
        return keeps_order && ElementCount(to) == ElementCount(scores) &&
                       to.back() == scores.back() && from.back() == 1
                   ? Form::kScores
                   : Form::kNone;
      case Form::kNone:
        break;
    }
    return Form::kNone;
  }

  void Follow(NodeId operand, NodeId id) {
    if (FormOf(operand) == Form::kNone) return;
    const NodeId set = SetOf(operand);
    const Form form = FormAfter(operand, graph_.nodes[id], ShapeAt(set));
    if (form == Form::kNone) return;
    if (FormOf(id) == Form::kNone) traces_[id] = {form, set};
    const NodeId other = SetOf(id);
    const auto queries = [&](NodeId product) { return *(ShapeAt(product).end() - 2); };
    if (ElementCount(ShapeAt(set)) == ElementCount(ShapeAt(other)) &&
        queries(set) == queries(other))
      traces_[std::max(set, other)].source = std::min(set, other);
  }

  const Graph& graph_;
  std::vector<Trace> traces_;
};

struct Candidate {
  std::vector<NodeId> scores;
  std::vector<NodeId> between;
  std::vector<NodeId> products;
  bool has_softmax = false;
  bool has_wide_product = false;
};

}  // namespace

AttentionPatterns::AttentionPatterns(const Graph& graph) {
  using Form = ScoreTracer::Form;
  if (std::ranges::count(graph.nodes, Op::kContract, &Node::op) < 2) return;
  ScoreTracer tracer(graph);
  std::map<NodeId, Candidate> candidates;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (tracer.FormOf(id) != Form::kNone) {
      Candidate& candidate = candidates[tracer.SetOf(id)];
      (node.op == Op::kContract ? candidate.scores : candidate.between).push_back(id);
      candidate.has_softmax |= tracer.IsSoftmaxNumerator(id);
    }
    if (node.op != Op::kContract) continue;
    for (const size_t position : {0, 1}) {
      const NodeId operand = node.operands[position];
      if (tracer.FormOf(operand) != Form::kScores && tracer.FormOf(operand) != Form::kTransposed)
        continue;
      Candidate& candidate = candidates[tracer.SetOf(operand)];
      candidate.products.push_back(id);
      candidate.has_wide_product |= !IsHeadSize(*(node.type.shape.rbegin() + position));
    }
  }
  roles_.resize(graph.nodes.size());
  for (const auto& [first, candidate] : candidates) {
    const auto is_taken = [&](NodeId id) { return roles_[id] != AttentionRole::kNone; };
    if (!candidate.has_softmax || candidate.products.empty() || candidate.has_wide_product ||
        std::ranges::any_of(candidate.scores, is_taken) ||
        std::ranges::any_of(candidate.products, is_taken))
      continue;
    for (const NodeId id : candidate.products) roles_[id] = AttentionRole::kProduct;
    for (const NodeId id : candidate.scores) roles_[id] = AttentionRole::kScores;
    for (const NodeId id : candidate.between)
      roles_[id] =
          tracer.FormOf(id) == Form::kRows ? AttentionRole::kPerRow : AttentionRole::kPerScore;
    softmaxes_.push_back(candidate.between);
  }
}

}  // namespace opkiln
