#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <vector>

#include "compiler/graph/number.h"
#include "compiler/graph/op_table.h"
#include "compiler/interpreter/element.h"
#include "compiler/interpreter/interpreter.h"

namespace opkiln {
namespace {

// Whether an operand's negative or zero values would give NaN, infinity or a failed launch.
bool WantsPositive(const Graph& graph, const Node& node, size_t operand) {
  const Op op = node.op;
  if (op == Op::kLog || op == Op::kLog1p || op == Op::kSqrt) return true;
  if (op == Op::kDiv || op == Op::kRem || op == Op::kShiftLeft || op == Op::kShiftRight)
    return operand == 1;
  if (op != Op::kPow) return false;
  const Node& exponent = graph.nodes[node.operands[1]];
  if (exponent.op != Op::kConstant) return operand == 0;
  const double power = std::get<double>(exponent.attributes.value);
  return power < 0 || power != std::trunc(power);
}

// Whether the result's sign does not depend on the operand's. A predicate's operands should have
// both signs, so that it goes both ways.
bool HidesSign(const Node& node) {
  return node.op == Op::kExp || node.op == Op::kAcos || node.type.dtype == DType::kBool ||
         (IsFloat(node.type.dtype) &&
          (node.op == Op::kAbs || (node.op == Op::kMul && node.operands[0] == node.operands[1])));
}

std::vector<bool> PositiveNodes(const Graph& graph) {
  std::vector<bool> positive(graph.nodes.size());
  for (size_t id = graph.nodes.size(); id-- > 0;) {
    const Node& node = graph.nodes[id];
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (WantsPositive(graph, node, i) || (positive[id] && !HidesSign(node))) {
        positive[node.operands[i]] = true;
      }
    }
  }
  return positive;
}

constexpr int64_t kNoBound = std::numeric_limits<int64_t>::max();

// What a range check compares an index with.
int64_t BoundTested(const Graph& graph, const Node& node) {
  if (node.op != Op::kLess && node.op != Op::kGreaterEqual) return kNoBound;
  const Node* limit = &graph.nodes[node.operands[1]];
  while (limit->op == Op::kCast) limit = &graph.nodes[limit->operands[0]];
  if (limit->op == Op::kSize) return limit->attributes.length.value();
  const int64_t* value = std::get_if<int64_t>(&limit->attributes.value);
  return limit->op == Op::kConstant && value != nullptr && *value > 0 ? *value : kNoBound;
}

// By node: what it must stay below, if it feeds an index.
std::vector<int64_t> IndexBounds(const Graph& graph) {
  std::vector<int64_t> bounds(graph.nodes.size(), kNoBound);
  for (size_t id = graph.nodes.size(); id-- > 0;) {
    const Node& node = graph.nodes[id];
    for (size_t i = 0; i < node.operands.size(); ++i) {
      int64_t bound =
          bounds[id] == kNoBound ? kNoBound : std::min(bounds[id], BoundTested(graph, node));
      if (InfoOf(node.op).kind == OpKind::kIndexing && IsControlOperand(node.op, i)) {
        bound = graph.nodes[node.operands[0]].type.shape[node.attributes.axes[0]].value();
      }
      const NodeId operand = node.operands[i];
      if (!IsFloat(graph.nodes[operand].type.dtype))
        bounds[operand] = std::min(bounds[operand], bound);
    }
  }
  return bounds;
}

struct Wish {
  bool positive = false;
  int64_t bound = kNoBound;
};

// The standard fixes the engine's output, but not that of its distributions.
Element Draw(DType dtype, Wish wish, std::mt19937_64& engine) {
  constexpr int kIntegerBound = 9;
  const auto [positive, bound] = wish;
  const uint64_t bits = engine();
  if (dtype == DType::kBool) return Element::Bool((bits & 1) != 0);
  if (IsFloat(dtype)) {
    const double unit = static_cast<double>(bits >> 11) * 0x1p-53;
    // The margins keep a value inside (-1, 1) when it is rounded to bf16.
    return Element::Real(positive ? 0.1 + 0.8 * unit : 1.98 * unit - 0.99);
  }
  if (bound != kNoBound) {
    const uint64_t choices = std::min<uint64_t>(std::max<int64_t>(bound, 1), HighestInteger(dtype));
    return Element::Integer(static_cast<int64_t>(bits % choices));
  }
  if (positive) return Element::Integer(static_cast<int64_t>(bits % kIntegerBound) + 1);
  const auto value = static_cast<int64_t>(bits % (2 * kIntegerBound + 1));
  return Element::Integer(IsSigned(dtype) ? value - kIntegerBound : value);
}

// Drawing and rounding each element would take seconds on a large benchmark, so a large tensor is
// pieced together from runs of its first elements, at random offsets.
Tensor RandomTensor(const Node& input, Wish wish, std::mt19937_64& engine) {
  constexpr int64_t kDrawn = int64_t{1} << 18;
  constexpr int64_t kRun = 61;
  const TensorType& type = input.type;
  Tensor tensor = {.type = type, .strides = input.attributes.strides};
  const int64_t count = tensor.size();
  const int width = ByteWidth(type.dtype);
  tensor.bytes.resize(count * width);
  std::byte* data = tensor.bytes.data();
  for (int64_t i = 0; i < std::min(count, kDrawn); ++i) {
    StoreElement(type.dtype, Draw(type.dtype, wish, engine), data, i);
  }
  for (int64_t i = kDrawn; i < count; i += kRun) {
    std::memcpy(data + i * width, data + engine() % (kDrawn - kRun) * width,
                std::min(kRun, count - i) * width);
  }
  return tensor;
}

}  // namespace

std::vector<Tensor> RandomInputs(const Graph& graph, uint64_t seed) {
  const std::vector<bool> positive = PositiveNodes(graph);
  const std::vector<int64_t> bounds = IndexBounds(graph);
  std::mt19937_64 engine(seed);
  std::vector<Tensor> inputs;
  inputs.reserve(graph.inputs.size());
  for (const NodeId id : graph.inputs) {
    inputs.push_back(RandomTensor(graph.nodes[id], {positive[id], bounds[id]}, engine));
  }
  return inputs;
}

}  // namespace opkiln
