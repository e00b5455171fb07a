// Walks a graph, computing on whatever a domain takes an element to be.

#ifndef OPKILN_COMPILER_INTERPRETER_EVALUATOR_H_
#define OPKILN_COMPILER_INTERPRETER_EVALUATOR_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/status_macros.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/infer.h"
#include "compiler/graph/number.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/prune.h"
#include "compiler/graph/spelling.h"
#include "compiler/interpreter/cursor.h"
#include "compiler/interpreter/element.h"
#include "compiler/interpreter/tensor.h"

namespace opkiln {

// `what` is "input" or "result".
absl::Status CheckTensors(std::string_view what, const Graph& graph, std::span<const NodeId> nodes,
                          std::span<const Tensor> tensors);

// A domain has a type `Value` and these members:
//
//   Value Exactly(Element) const;
//   Value Unknown(DType) const;
//   std::optional<int64_t> Integer(const Value&) const;  // If it is certain.
//   Value Apply(const ElementOp&, const std::array<Value, kMaxArity>&) const;
//   Value Reduce(Op, DType, std::span<Value> scratch) const;  // Over at least one element.
//   void Scan(Op, DType, std::span<Value> row) const;  // In place.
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
    auto elements = std::make_shared<std::vector<Value>>(ElementCount(shape).value());
    for (Value& element : *elements) element = next();
    return {std::move(elements), RowMajor(shape)};
  }

  Array Splat(const Shape& shape, Element value) const {
    return {std::make_shared<std::vector<Value>>(1, domain_.Exactly(value)), Strides(shape.size())};
  }

  const TensorType& TypeOf(NodeId id) const { return graph_.nodes[id].type; }

  // An input is decoded at its first use.
  const Array& Get(NodeId id) {
    if (arrays_[id].elements == nullptr) {
      const Tensor& tensor = *tensors_[id];
      Cursor cursor(tensor.type.shape,
                    tensor.strides.empty() ? RowMajor(tensor.type.shape) : Sizes(tensor.strides));
      arrays_[id] = Generate(tensor.type.shape, [&] {
        return domain_.Exactly(LoadElement(tensor.type.dtype, tensor.bytes.data(), cursor.Next()));
      });
    }
    return arrays_[id];
  }

  absl::StatusOr<Array> Compute(const Node& node) {
    switch (InfoOf(node.op).kind) {
      case OpKind::kSource:
        return Source(node);
      case OpKind::kView:
        return View(node);
      case OpKind::kReduction:
        return Reduce(node);
      case OpKind::kScan:
        return Scan(node);
      case OpKind::kBarrier:
        return Get(node.operands[0]);
      case OpKind::kIndexing:
        if (node.op == Op::kWindow) return Window(node);
        return node.op == Op::kGather ? Gather(node) : Scatter(node);
      default:
        return Map(node);
    }
  }

  Array Source(const Node& node) const {
    const Attributes& attributes = node.attributes;
    const auto& [dtype, shape] = node.type;
    if (node.op == Op::kConstant) return Splat(shape, Element::Of(attributes.value));
    if (node.op == Op::kSize) return Splat(shape, Element::Integer(attributes.length.value()));
    return Generate(shape, [&, index = uint64_t{0}]() mutable {
      const uint64_t at = index++;
      return domain_.Exactly(node.op == Op::kIota
                                 ? Element::Integer(WrapTo(dtype, at))
                                 : Element::Of(ScalarFromBits(dtype, attributes.elements[at])));
    });
  }

  // A copy of a value's elements, as [outer, length, inner] around one axis.
  struct Slab {
    std::vector<Value> elements;
    int64_t outer = 1;
    int64_t length = 1;
    int64_t inner = 1;

    Value& at(int64_t o, int64_t k, int64_t i) { return elements[(o * length + k) * inner + i]; }
  };

  std::vector<Value> Flat(NodeId id) {
    const Array& array = Get(id);
    Cursor cursor(TypeOf(id).shape, array.strides);
    std::vector<Value> elements(ElementCount(TypeOf(id).shape).value());
    for (Value& element : elements) element = (*array.elements)[cursor.Next()];
    return elements;
  }

  // Of the first operand.
  Slab SlabOf(const Node& node) {
    Slab slab = {Flat(node.operands[0])};
    const int along = node.attributes.axes[0];
    const std::vector<int64_t> sizes = Sizes(TypeOf(node.operands[0]).shape);
    for (int axis = 0; axis < std::ssize(sizes); ++axis) {
      (axis < along ? slab.outer : axis == along ? slab.length : slab.inner) *= sizes[axis];
    }
    return slab;
  }

  static Array Dense(const Shape& shape, std::vector<Value> elements) {
    return {std::make_shared<std::vector<Value>>(std::move(elements)), RowMajor(shape)};
  }

  // Calls `visit(o, k, i)` in row-major order, with the slab's axis replaced by one of `length`.
  static void Visit(const Slab& slab, int64_t length, auto visit) {
    if (length == 0 || slab.inner == 0) return;
    for (int64_t o = 0; o < slab.outer; ++o) {
      for (int64_t k = 0; k < length; ++k) {
        for (int64_t i = 0; i < slab.inner; ++i) visit(o, k, i);
      }
    }
  }

  Array Scan(const Node& node) {
    Slab slab = SlabOf(node);
    std::vector<Value> row(slab.elements.empty() ? 0 : slab.length);
    Visit(slab, row.empty() ? 0 : 1, [&](int64_t o, int64_t /*k*/, int64_t i) {
      for (int64_t k = 0; k < slab.length; ++k) row[k] = slab.at(o, k, i);
      domain_.Scan(node.op, node.type.dtype, row);
      for (int64_t k = 0; k < slab.length; ++k) slab.at(o, k, i) = row[k];
    });
    return Dense(node.type.shape, std::move(slab.elements));
  }

  Array Window(const Node& node) {
    Slab slab = SlabOf(node);
    const Attributes& attributes = node.attributes;
    std::vector<Value> result;
    Visit(slab, attributes.length.value(), [&](int64_t o, int64_t k, int64_t i) {
      const int64_t from = attributes.start + k * attributes.step;
      result.push_back(from >= 0 && from < slab.length ? slab.at(o, from, i) : domain_.Exactly({}));
    });
    return Dense(node.type.shape, std::move(result));
  }

  // Those that rounding leaves open are missing. They are checked only if something uses them.
  absl::StatusOr<std::vector<std::optional<int64_t>>> IndicesOf(const Node& node,
                                                                const Slab& slab) {
    std::vector<std::optional<int64_t>> indices;
    for (const Value& value : Flat(node.operands[1])) {
      const std::optional<int64_t> index = indices.emplace_back(domain_.Integer(value));
      if (index && (*index < 0 || *index >= slab.length) && slab.outer * slab.inner > 0) {
        return Invalid(DescribeNode(node), ": index out of range: ", *index, " of ", slab.length);
      }
    }
    return indices;
  }

  absl::StatusOr<Array> Gather(const Node& node) {
    Slab slab = SlabOf(node);
    OPKILN_ASSIGN_OR_RETURN(const auto indices, IndicesOf(node, slab));
    std::vector<Value> result;
    Visit(slab, std::ssize(indices), [&](int64_t o, int64_t k, int64_t i) {
      result.push_back(indices[k] ? slab.at(o, *indices[k], i) : domain_.Unknown(node.type.dtype));
    });
    return Dense(node.type.shape, std::move(result));
  }

  absl::StatusOr<Array> Scatter(const Node& node) {
    const DType dtype = node.type.dtype;
    Slab slab = SlabOf(node);
    if (slab.elements.empty()) return Dense(node.type.shape, {});
    OPKILN_ASSIGN_OR_RETURN(const auto indices, IndicesOf(node, slab));
    if (std::ranges::count(indices, std::optional<int64_t>()) > 0) {
      return Generate(node.type.shape, [&] { return domain_.Unknown(dtype); });
    }
    const std::vector<Value> updates = Flat(node.operands[2]);
    auto update = updates.begin();
    Visit(slab, std::ssize(indices), [&](int64_t o, int64_t k, int64_t i) {
      Value& element = slab.at(o, *indices[k], i);
      element = domain_.Apply({CombinerOf(node.op), dtype, dtype}, {element, *update++});
    });
    return Dense(node.type.shape, std::move(slab.elements));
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
    if (array.strides == RowMajor(from)) return {array.elements, RowMajor(to)};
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
    const bool divides_integers = DividesIntegers(op.op, op.result);
    bool failed = false;
    std::array<Value, kMaxArity> operands{};
    Array result = Generate(shape, [&] {
      for (size_t i = 0; i < sources.size(); ++i) {
        operands[i] = sources[i].first[sources[i].second.Next()];
      }
      failed |= divides_integers && domain_.Integer(operands[1]) == 0;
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
        if (reduced) count *= from[axis].value();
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
