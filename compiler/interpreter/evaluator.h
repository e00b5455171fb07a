// Walks a graph, computing on whatever a domain takes an element to be.

#ifndef OPKILN_COMPILER_INTERPRETER_EVALUATOR_H_
#define OPKILN_COMPILER_INTERPRETER_EVALUATOR_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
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
#include "compiler/graph/patterns.h"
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
//   void ApplyToAll(const ElementOp&, const std::array<const Value*, kMaxArity>&, std::span<Value>)
//   const; Value Reduce(Op, DType, std::span<Value> scratch) const;  // Over at least one element.
//   void Scan(Op, DType, std::span<Value> row) const;  // In place.
//   void Contract(const MatrixProduct&, const Value* a, const Value* b, Value* result) const;
template <typename Domain>
class Evaluator {
 public:
  using Value = typename Domain::Value;

  // Views and constants share their elements.
  struct Array {
    std::shared_ptr<const std::vector<Value>> elements;
    Strides strides;
  };

  // Waves blocks of up to kBlock with a value's elements, in row-major order. A value with one user
  // is handed over as one of these, so a chain of elementwise operators takes next to no memory.
  using Reader = std::function<void(std::span<Value>)>;
  static constexpr int64_t kBlock = 256;

  // Calls `visit(index, element)` on the first `count` elements.
  static void ForEach(const Reader& reader, int64_t count, auto visit) {
    std::vector<Value> block(std::min(kBlock, count));
    for (int64_t first = 0; first < count; first += kBlock) {
      const int64_t size = std::min(kBlock, count - first);
      reader(std::span(block).first(size));
      for (int64_t i = 0; i < size; ++i) visit(first + i, block[i]);
    }
  }

  // `graph` is pruned and has only primitives. It and `inputs` must outlive the evaluator.
  Evaluator(const Graph& graph, std::span<const Tensor> inputs, Domain domain)
      : graph_(graph),
        domain_(domain),
        arrays_(graph.nodes.size()),
        readers_(graph.nodes.size()),
        depths_(graph.nodes.size()),
        tensors_(graph.nodes.size()),
        uses_(graph.nodes.size()) {
    for (size_t i = 0; i < inputs.size(); ++i) tensors_[graph.inputs[i]] = &inputs[i];
    for (const Node& node : graph.nodes) {
      for (const NodeId operand : node.operands) ++uses_[operand];
    }
  }

  // Calls `consume(position, reader)` for each result, as soon as it is known and in no
  // fixed order, so that only live values take memory.
  template <typename Consumer>
  absl::Status Run(Consumer consume) && {
    const std::vector<NodeId> results = ResultsOf(graph_);
    std::vector<std::vector<size_t>> positions(graph_.nodes.size());
    for (size_t i = 0; i < results.size(); ++i) positions[results[i]].push_back(i);
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      const Node& node = graph_.nodes[id];
      if (InfoOf(node.op).kind == OpKind::kElementwise) {
        OPKILN_RETURN_IF_ERROR(Map(id, uses_[id] + positions[id].size() == 1));
      } else if (node.op != Op::kInput) {
        OPKILN_ASSIGN_OR_RETURN(arrays_[id], Compute(node));
      }
      for (const size_t position : positions[id])
        OPKILN_RETURN_IF_ERROR(consume(position, Open(id, node.type.shape)));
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

  static Array Collect(const Shape& shape, const Reader& reader) {
    const int64_t count = ElementCount(shape).value();
    auto elements = std::make_shared<std::vector<Value>>();
    elements->reserve(count);
    ForEach(reader, count,
            [&](int64_t /*index*/, const Value& value) { elements->push_back(value); });
    return {std::move(elements), RowMajor(shape)};
  }

  const Array& Get(NodeId id) {
    if (arrays_[id].elements == nullptr)
      arrays_[id] = Collect(TypeOf(id).shape, Open(id, TypeOf(id).shape));
    return arrays_[id];
  }

  // Of a value broadcast to `shape`.
  Reader Open(NodeId id, const Shape& shape) {
    const Shape& own = TypeOf(id).shape;
    if (readers_[id] && shape == own) return std::exchange(readers_[id], nullptr);
    if (const Tensor* tensor = tensors_[id]) {
      const Strides strides = tensor->strides.empty() ? RowMajor(own) : Sizes(tensor->strides);
      return [this, tensor, cursor = Cursor(shape, StretchedStrides(own, strides, shape.size()))](
                 std::span<Value> block) mutable {
        for (Value& value : block)
          value =
              domain_.Exactly(LoadElement(tensor->type.dtype, tensor->bytes.data(), cursor.Next()));
      };
    }
    const Array& array = Get(id);
    return [elements = array.elements,
            cursor = Cursor(shape, StretchedStrides(own, array.strides, shape.size()))](
               std::span<Value> block) mutable {
      for (Value& value : block) value = (*elements)[cursor.Next()];
    };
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
      case OpKind::kContraction:
        return Contract(node);
      case OpKind::kBarrier:
        return Get(node.operands[0]);
      case OpKind::kIndexing:
        if (node.op == Op::kWindow) return Window(node);
        if (node.op == Op::kUnfold) return Unfold(node);
        if (node.op == Op::kConcat) return Concat(node);
        return node.op == Op::kGather ? Gather(node) : Scatter(node);
      case OpKind::kElementwise:
        break;
    }
    return absl::InternalError("an elementwise node is evaluated by its users");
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

  Array Contract(const Node& node) {
    const Shape& shape = node.type.shape;
    const TensorType& left = TypeOf(node.operands[0]);
    if (ElementCount(shape) == 0 || left.shape.back() == 0) return Splat(shape, {});
    const MatrixProduct product = {
        left.dtype,
        node.type.dtype,
        shape[shape.size() - 2].value(),
        shape.back().value(),
        left.shape.back().value(),
        {IsMasked(graph_, node.operands[0]), IsMasked(graph_, node.operands[1])}};
    const std::vector<Value> a = Flat(node.operands[0]);
    const std::vector<Value> b = Flat(node.operands[1]);
    std::vector<Value> result(ElementCount(shape).value());
    for (int64_t i = 0; i * product.rows * product.columns < std::ssize(result); ++i) {
      domain_.Contract(product, &a[i * product.rows * product.depth],
                       &b[i * product.depth * product.columns],
                       &result[i * product.rows * product.columns]);
    }
    return Dense(shape, std::move(result));
  }

  Array Window(const Node& node) {
    Slab slab = SlabOf(node);
    const Attributes& attributes = node.attributes;
    std::vector<Value> result;
    Visit(slab, attributes.length.value(), [&](int64_t o, int64_t k, int64_t i) {
      const int64_t from = attributes.start.value() + k * attributes.step;
      result.push_back(from >= 0 && from < slab.length ? slab.at(o, from, i) : domain_.Exactly({}));
    });
    return Dense(node.type.shape, std::move(result));
  }

  Array Concat(const Node& node) {
    const Shape& shape = node.type.shape;
    std::vector<Value> result(ElementCount(shape).value());
    if (result.empty()) return Dense(shape, {});
    const int64_t outer =
        ElementCount({shape.begin(), shape.begin() + node.attributes.axes[0]}).value();
    int64_t start = 0;
    for (const NodeId operand : node.operands) {
      const std::vector<Value> part = Flat(operand);
      const int64_t run = std::ssize(part) / outer;
      for (int64_t o = 0; o < outer; ++o)
        std::copy_n(part.begin() + o * run, run,
                    result.begin() + o * (std::ssize(result) / outer) + start);
      start += run;
    }
    return Dense(shape, std::move(result));
  }

  Array Unfold(const Node& node) {
    Array array = Get(node.operands[0]);
    const int axis = node.attributes.axes[0];
    const int64_t step = node.type.shape[axis] == 1 ? 0 : node.attributes.step;
    array.strides.insert(array.strides.begin() + axis, array.strides[axis] * step);
    return array;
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
    const bool has_own_indices = HasIndexPerUpdate(node, graph_.nodes);
    size_t next = 0;
    Visit(slab, std::ssize(updates) / (slab.outer * slab.inner),
          [&](int64_t o, int64_t k, int64_t i) {
            Value& element = slab.at(o, *indices[has_own_indices ? next : k], i);
            const Value& update = updates[next++];
            element = node.op == Op::kScatterAssign
                          ? update
                          : domain_.Apply({CombinerOf(node.op), dtype, dtype}, {element, update});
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

  absl::Status Map(NodeId id, bool has_one_user) {
    const Node& node = graph_.nodes[id];
    const ElementOp op = {node.op, TypeOf(node.operands.back()).dtype, node.type.dtype};
    if (DividesIntegers(op.op, op.result) && ElementCount(node.type.shape) != 0) {
      const auto is_zero = [&](const Value& value) { return domain_.Integer(value) == 0; };
      if (std::ranges::any_of(Flat(node.operands[1]), is_zero))
        return Invalid(DescribeNode(node), ": integer division by zero");
    }
    std::vector<Reader> sources;
    for (const NodeId operand : node.operands) {
      if (readers_[operand]) depths_[id] = std::max(depths_[id], depths_[operand] + 1);
      sources.push_back(Open(operand, node.type.shape));
    }
    const size_t size = std::min(kBlock, ElementCount(node.type.shape).value());
    readers_[id] = [this, op, size, sources = std::move(sources),
                    values = std::vector<Value>(kMaxArity * size)](std::span<Value> block) mutable {
      for (size_t i = 0; i < sources.size(); ++i)
        sources[i](std::span(values).subspan(i * size, block.size()));
      domain_.ApplyToAll(op, {values.data(), values.data() + size, values.data() + 2 * size},
                         block);
    };
    constexpr int kMaxDepth = 256;  // Readers call each other.
    if (!has_one_user || depths_[id] == kMaxDepth) Get(id);
    return absl::OkStatus();
  }

  Array Reduce(const Node& node) {
    const NodeId operand = node.operands[0];
    const Shape& from = TypeOf(operand).shape;
    if (ElementCount(from) == 0)
      return Splat(node.type.shape, IdentityOf(node.op, node.type.dtype));
    const int64_t count = (ElementCount(from) / ElementCount(node.type.shape)).value();
    const std::vector<int>& axes = node.attributes.axes;
    if (!axes.empty() && axes.front() + axes.size() != from.size())
      return ReduceStrided(node, count);

    const Reader reader = Open(operand, from);
    std::vector<Value> row(count);
    return Generate(node.type.shape, [&] {
      for (int64_t first = 0; first < count; first += kBlock)
        reader(std::span(row).subspan(first, std::min(kBlock, count - first)));
      return domain_.Reduce(node.op, node.type.dtype, row);
    });
  }

  // Neighbouring results are collected together, since their elements share cache lines.
  Array ReduceStrided(const Node& node, int64_t count) {
    constexpr int64_t kTogether = 16;
    const Array& array = Get(node.operands[0]);
    Shape reduced = TypeOf(node.operands[0]).shape;
    Shape kept = reduced;
    for (int axis = 0; axis < std::ssize(kept); ++axis) {
      (std::ranges::binary_search(node.attributes.axes, axis) ? kept : reduced)[axis] = 1;
    }
    Cursor starts(kept, array.strides);
    Cursor offsets(reduced, array.strides);
    std::vector<Value> results;
    std::vector<Value> rows;
    for (int64_t left = ElementCount(kept).value(); left > 0; left -= kTogether) {
      std::vector<int64_t> firsts(std::min(kTogether, left));
      for (int64_t& first : firsts) first = starts.Next();
      rows.resize(firsts.size() * count);
      for (int64_t k = 0; k < count; ++k) {
        const int64_t offset = offsets.Next();
        for (size_t i = 0; i < firsts.size(); ++i)
          rows[i * count + k] = (*array.elements)[firsts[i] + offset];
      }
      for (size_t i = 0; i < firsts.size(); ++i) {
        results.push_back(
            domain_.Reduce(node.op, node.type.dtype, std::span(rows).subspan(i * count, count)));
      }
    }
    return Dense(node.type.shape, std::move(results));
  }

  const Graph& graph_;
  Domain domain_;
  // By node.
  std::vector<Array> arrays_;
  std::vector<Reader> readers_;  // Of a value that its one user has yet to read.
  std::vector<int> depths_;      // How many readers are nested in it.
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
