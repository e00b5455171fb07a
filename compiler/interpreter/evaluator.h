// Walks a graph, computing on whatever a domain takes an element to be.

#ifndef OPKILN_COMPILER_INTERPRETER_EVALUATOR_H_
#define OPKILN_COMPILER_INTERPRETER_EVALUATOR_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/status_macros.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/infer.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/prune.h"
#include "compiler/graph/spelling.h"
#include "compiler/interpreter/element.h"
#include "compiler/interpreter/tensor.h"

namespace opkiln {

using Strides = std::vector<int64_t>;

Strides DenseStrides(const Shape& shape);
// The strides with which a value of `shape` is read when it is broadcast to `rank` axes.
Strides StretchedStrides(const Shape& shape, const Strides& strides, size_t rank);

// Visits the offsets of a strided value in row-major order, and starts over after the last.
class Cursor {
 public:
  Cursor(const Shape& shape, const Strides& strides);

  int64_t Next() {
    const int64_t current = offset_;
    for (Axis& axis : axes_) {
      offset_ += axis.stride;
      if (++axis.index < axis.extent) break;
      offset_ -= axis.stride * axis.extent;
      axis.index = 0;
    }
    return current;
  }

 private:
  struct Axis {
    int64_t extent;
    int64_t stride;
    int64_t index = 0;
  };

  std::vector<Axis> axes_;  // Innermost first.
  int64_t offset_ = 0;
};

// `what` is "input" or "result".
absl::Status CheckTensors(std::string_view what, const Graph& graph, std::span<const NodeId> nodes,
                          std::span<const Tensor> tensors);

// A domain has a type `Value` and these members:
//
//   Value Exactly(Element) const;
//   bool IsZero(const Value&) const;  // Of an integer.
//   Value Apply(const ElementOp&, const std::array<Value, kMaxArity>&) const;
//   Value Reduce(Op, DType, std::span<Value> scratch) const;  // Over at least one element.
template <typename Domain>
class Evaluator {
 public:
  using Value = typename Domain::Value;

  // Views and constants share their elements.
  struct Array {
    std::shared_ptr<const std::vector<Value>> elements;
    Strides strides;
  };

  // `graph` is pruned and has only primitives. It and `inputs` must outlive the evaluator.
  Evaluator(const Graph& graph, std::span<const Tensor> inputs, Domain domain)
      : graph_(graph),
        domain_(domain),
        arrays_(graph.nodes.size()),
        tensors_(graph.nodes.size()),
        uses_(graph.nodes.size()) {
    for (size_t i = 0; i < inputs.size(); ++i) tensors_[graph.inputs[i]] = &inputs[i];
    for (const Node& node : graph.nodes) {
      for (const NodeId operand : node.operands) ++uses_[operand];
    }
  }

  // Calls `consume(position, elements, cursor)` for each result, as soon as it is known and in no
  // fixed order, so that only live values take memory.
  template <typename Consumer>
  absl::Status Run(Consumer consume) && {
    const std::vector<NodeId> results = ResultsOf(graph_);
    std::vector<std::vector<size_t>> positions(graph_.nodes.size());
    for (size_t i = 0; i < results.size(); ++i) positions[results[i]].push_back(i);
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      const Node& node = graph_.nodes[id];
      if (node.op != Op::kInput) {
        OPKILN_ASSIGN_OR_RETURN(arrays_[id], Compute(node));
      }
      for (const size_t position : positions[id]) {
        const Array& array = Get(id);
        OPKILN_RETURN_IF_ERROR(
            consume(position, *array.elements, Cursor(node.type.shape, array.strides)));
      }
      if (uses_[id] == 0) arrays_[id] = {};
      for (const NodeId operand : node.operands) {
        if (--uses_[operand] == 0) arrays_[operand] = {};
      }
    }
    return absl::OkStatus();
  }

 private:
  template <typename Generator>
  static Array Generate(const Shape& shape, Generator next) {
    auto elements = std::make_shared<std::vector<Value>>(ElementCount(shape));
    for (Value& element : *elements) element = next();
    return {std::move(elements), DenseStrides(shape)};
  }

  Array Splat(const Shape& shape, Element value) const {
    return {std::make_shared<std::vector<Value>>(1, domain_.Exactly(value)), Strides(shape.size())};
  }

  const TensorType& TypeOf(NodeId id) const { return graph_.nodes[id].type; }

  // An input is decoded at its first use.
  const Array& Get(NodeId id) {
    if (arrays_[id].elements == nullptr) {
      const Tensor& tensor = *tensors_[id];
      arrays_[id] = Generate(tensor.type.shape, [&, index = int64_t{0}]() mutable {
        return domain_.Exactly(LoadElement(tensor.type.dtype, tensor.bytes.data(), index++));
      });
    }
    return arrays_[id];
  }

  absl::StatusOr<Array> Compute(const Node& node) {
    if (node.op == Op::kConstant) return Splat(node.type.shape, Element::Of(node.attributes.value));
    const OpKind kind = InfoOf(node.op).kind;
    if (kind == OpKind::kView) return View(node);
    if (kind == OpKind::kReduction) return Reduce(node);
    return Map(node);
  }

  Array View(const Node& node) {
    const Shape& from = TypeOf(node.operands[0]).shape;
    const Shape& to = node.type.shape;
    const Array& array = Get(node.operands[0]);
    if (node.op == Op::kBroadcast) {
      return {array.elements, StretchedStrides(from, array.strides, to.size())};
    }
    if (node.op == Op::kTranspose) {
      Strides strides;
      for (const int axis : node.attributes.axes) strides.push_back(array.strides[axis]);
      return {array.elements, std::move(strides)};
    }
    if (array.strides == DenseStrides(from)) return {array.elements, DenseStrides(to)};
    Cursor cursor(from, array.strides);
    return Generate(to, [&] { return (*array.elements)[cursor.Next()]; });
  }

  absl::StatusOr<Array> Map(const Node& node) {
    const Shape& shape = node.type.shape;
    std::vector<std::pair<const Value*, Cursor>> sources;
    for (const NodeId operand : node.operands) {
      const Array& array = Get(operand);
      sources.emplace_back(
          array.elements->data(),
          Cursor(shape, StretchedStrides(TypeOf(operand).shape, array.strides, shape.size())));
    }
    const ElementOp op = {node.op, TypeOf(node.operands.back()).dtype, node.type.dtype};
    const bool divides_integers = op.op == Op::kDiv && IsInteger(op.result);
    bool failed = false;
    std::array<Value, kMaxArity> operands{};
    Array result = Generate(shape, [&] {
      for (size_t i = 0; i < sources.size(); ++i) {
        operands[i] = sources[i].first[sources[i].second.Next()];
      }
      failed |= divides_integers && domain_.IsZero(operands[1]);
      return failed ? Value() : domain_.Apply(op, operands);
    });
    if (failed) return Invalid(DescribeNode(node), ": integer division by zero");
    return result;
  }

  Array Reduce(const Node& node) {
    const Shape& from = TypeOf(node.operands[0]).shape;
    const Array& array = Get(node.operands[0]);
    // With the reduced axes innermost, each result's elements are visited in a row.
    Shape shape;
    Strides strides;
    int64_t count = 1;
    for (const bool reduced : {false, true}) {
      for (int axis = 0; axis < std::ssize(from); ++axis) {
        if (std::ranges::binary_search(node.attributes.axes, axis) != reduced) continue;
        shape.push_back(from[axis]);
        strides.push_back(array.strides[axis]);
        if (reduced) count *= from[axis];
      }
    }
    if (ElementCount(from) == 0)
      return Splat(node.type.shape, IdentityOf(node.op, node.type.dtype));
    Cursor cursor(shape, strides);
    std::vector<Value> row(count);
    return Generate(node.type.shape, [&] {
      for (Value& element : row) element = (*array.elements)[cursor.Next()];
      return domain_.Reduce(node.op, node.type.dtype, row);
    });
  }

  const Graph& graph_;
  Domain domain_;
  // By node.
  std::vector<Array> arrays_;
  std::vector<const Tensor*> tensors_;
  std::vector<int> uses_;  // Still to come.
};

// Folds `row` in a balanced tree that keeps the order of operands, and overwrites it.
template <typename Domain, typename Value>
Value FoldPairwise(const Domain& domain, Op reduction, DType dtype, std::span<Value> row) {
  const ElementOp op = {CombinerOf(reduction), dtype, dtype};
  for (size_t size = row.size(); size > 1; size = (size + 1) / 2) {
    for (size_t i = 0; 2 * i + 1 < size; ++i)
      row[i] = domain.Apply(op, {row[2 * i], row[2 * i + 1]});
    if (size % 2 != 0) row[size / 2] = row[size - 1];
  }
  return row[0];
}

}  // namespace opkiln

#endif  // OPKILN_COMPILER_INTERPRETER_EVALUATOR_H_
