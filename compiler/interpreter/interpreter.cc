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
  static Value Unknown(DType /*dtype*/) { return {}; }  // Every index is certain here.
  static std::optional<int64_t> Integer(Value value) { return value.integer(); }

  Value Apply(const ElementOp& op, const std::array<Value, kMaxArity>& operands) const {
    return Rounded(op.result, Evaluate(op, operands));
  }

  void ApplyToAll(const ElementOp& op, const std::array<const Value*, kMaxArity>& operands,
                  std::span<Value> results) const {
    const auto [a, b, c] = operands;
    for (size_t i = 0; i < results.size(); ++i) results[i] = Apply(op, {a[i], b[i], c[i]});
  }

  Value Rounded(DType dtype, Element value) const {
    if (precision == Precision::kF64 || !IsFloat(dtype)) return value;
    return Element::Real(RoundTo(ArithmeticType(dtype), value.real()));
  }

  Value Reduce(Op op, DType dtype, std::span<Value> row) const {
    return FoldPairwise(*this, op, dtype, row);
  }

  void Contract(const MatrixProduct& product, const Value* a, const Value* b, Value* result) const {
    std::vector<Value> terms(product.depth);
    for (int64_t row = 0; row < product.rows; ++row) {
      for (int64_t column = 0; column < product.columns; ++column) {
        for (int64_t k = 0; k < product.depth; ++k) {
          terms[k] = Apply({Op::kMul, product.accumulator, product.accumulator},
                           {a[row * product.depth + k], b[k * product.columns + column]});
        }
        *result++ = Reduce(Op::kReduceSum, product.accumulator, terms);
      }
    }
  }

  void Scan(Op op, DType dtype, std::span<Value> row) const {
    Element running = row[0];
    for (Value& element : row.subspan(1)) {
      running = Evaluate({CombinerOf(op), dtype, dtype}, {running, element});
      element = Rounded(dtype, running);
    }
  }
};

}  // namespace

absl::StatusOr<std::vector<Tensor>> Interpret(const Graph& graph, std::span<const Tensor> inputs,
                                              Precision precision) {
  OPKILN_RETURN_IF_ERROR(CheckTensors("input", graph, graph.inputs, inputs));
  std::vector<Tensor> results;
  for (const NodeId id : ResultsOf(graph)) results.push_back({.type = graph.nodes[id].type});
  const auto store = [&](size_t position, const Evaluator<PointDomain>::Reader& reader) {
    Tensor& result = results[position];
    result.bytes.resize(result.size() * ByteWidth(result.type.dtype));
    Evaluator<PointDomain>::ForEach(reader, result.size(), [&](int64_t i, Element value) {
      StoreElement(result.type.dtype, value, result.bytes.data(), i);
    });
    return absl::OkStatus();
  };
  const Graph primitive = Decompose(graph);
  OPKILN_RETURN_IF_ERROR(Evaluator(primitive, inputs, PointDomain{precision}).Run(store));
  return results;
}

}  // namespace opkiln
