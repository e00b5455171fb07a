#include "compiler/interpreter/interpreter.h"

#include "base/status_macros.h"
#include "compiler/graph/number.h"
#include "compiler/interpreter/evaluator.h"
#include "compiler/passes/decompose.h"

namespace opkiln {
namespace {

struct PointDomain {
  using Value = Element;

  Precision precision;

  static Value Exactly(Element element) { return element; }
  static bool IsZero(Value value) { return value.integer() == 0; }

  Value Apply(const ElementOp& op, const std::array<Value, kMaxArity>& operands) const {
    const Element result = Evaluate(op, operands);
    if (precision == Precision::kF64 || !IsFloat(op.result)) return result;
    return Element::Real(RoundTo(ArithmeticType(op.result), result.real()));
  }

  Value Reduce(Op op, DType dtype, std::span<Value> row) const {
    return FoldPairwise(*this, op, dtype, row);
  }
};

}  // namespace

absl::StatusOr<std::vector<Tensor>> Interpret(const Graph& graph, std::span<const Tensor> inputs,
                                              Precision precision) {
  OPKILN_RETURN_IF_ERROR(CheckTensors("input", graph, graph.inputs, inputs));
  std::vector<Tensor> results;
  for (const NodeId id : ResultsOf(graph)) results.push_back({.type = graph.nodes[id].type});
  const auto store = [&](size_t position, const std::vector<Element>& elements, Cursor cursor) {
    auto& [type, bytes] = results[position];
    const int64_t count = ElementCount(type.shape);
    bytes.resize(count * ByteWidth(type.dtype));
    for (int64_t i = 0; i < count; ++i) {
      StoreElement(type.dtype, elements[cursor.Next()], bytes.data(), i);
    }
    return absl::OkStatus();
  };
  const Graph primitive = Decompose(graph);
  OPKILN_RETURN_IF_ERROR(Evaluator(primitive, inputs, PointDomain{precision}).Run(store));
  return results;
}

}  // namespace opkiln
