// The graph IR: what to compute, with nothing on how.

#ifndef OPKILN_COMPILER_GRAPH_GRAPH_H_
#define OPKILN_COMPILER_GRAPH_GRAPH_H_

#include <compare>
#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "abi/dtype.h"
#include "compiler/graph/extent.h"
#include "compiler/graph/op.h"

namespace opkiln {

struct TensorType {
  DType dtype = DType::kF32;
  Shape shape;

  bool operator==(const TensorType&) const = default;
};

// A float is a double that its dtype holds exactly. A bool or an integer is an int64_t, extended
// from its width by its signedness; a u64 keeps its bits.
using Scalar = std::variant<int64_t, double>;

// A position in Graph::nodes.
using NodeId = int32_t;

struct Attributes {
  std::vector<int> axes;  // Non-negative. A reduction's are ascending; none means no reduction.
  bool keep_dims = false;
  Scalar value;

  Extent start;  // May be negative.
  int64_t step = 1;
  Extent length;
  // Of an input, in elements, if it is not dense and row-major. They change none of its values.
  Shape strides;
  std::vector<uint64_t> elements;  // Of a table: the ScalarBits of each, in row-major order.
};

struct Node {
  Op op = Op::kInput;
  TensorType type;
  std::vector<NodeId> operands;  // Earlier nodes.
  Attributes attributes;
  std::string name;  // For messages only.
};

struct Output {
  std::string name;
  NodeId value = 0;
};

// Leaves `value` in the buffer of `input`, which has the same type.
struct Assignment {
  NodeId input = 0;
  NodeId value = 0;
};

// A range in which a dynamic extent must lie. Any other launch is refused, as the same request
// with static extents would be.
struct Precondition {
  Extent extent;
  int64_t least = 0;
  int64_t most = 0;
  std::string reason;  // Completes "..., since". It names no tensor, because it is part of the key.

  bool operator==(const Precondition&) const = default;
  bool operator<(const Precondition& other) const {
    return std::tuple(extent.sort_key(), least, most, reason) <
           std::tuple(other.extent.sort_key(), other.least, other.most, other.reason);
  }
};

class GraphBuilder;

// How gradients flow through one use of an operator, in place of the rules of its primitives.
struct GradientRule {
  std::vector<NodeId> operands;
  std::vector<NodeId> results;  // Nodes that nothing else in the operator uses.
  // Takes a gradient for each result, and adds one for each wanted operand. A negative id stands
  // for zero. It reads nodes only through `use`, so that a rule can be copied with its nodes.
  std::function<std::vector<NodeId>(GraphBuilder& builder, const GradientRule& use,
                                    const std::vector<NodeId>& gradients,
                                    const std::vector<bool>& is_wanted)>
      apply;
};

// A pure function: an input node always stands for the buffer's contents before the launch, and
// assignments take effect at the end. An importer redirects reads that follow an assignment.
//
// A kernel's arguments are `inputs`, then `outputs`.
struct Graph {
  std::vector<Node> nodes;
  std::vector<NodeId> inputs;  // Every kInput node, once.
  std::vector<Output> outputs;
  std::vector<Assignment> assignments;  // At most one per input.
  std::vector<Precondition> preconditions;
  // They change no value, so the text form and every pass leave them out.
  std::vector<GradientRule> gradient_rules;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_GRAPH_H_
