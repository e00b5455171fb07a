#ifndef OPKILN_COMPILER_GRAPH_BUILDER_H_
#define OPKILN_COMPILER_GRAPH_BUILDER_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace opkiln {

// A node's attributes as a request gives them. The operator table says which an operator takes.
struct Arguments {
  // Negative ones count from the end. Unset means all axes for a reduction, and the reverse order
  // for a transpose.
  std::optional<std::vector<int64_t>> axes;
  std::optional<bool> keep_dims;
  std::optional<DType> dtype;
  std::optional<Shape> shape;   // A reshape may leave one extent as -1.
  std::optional<int64_t> axis;  // A negative one counts from the end.
  std::optional<Extent> start;  // 0 if unset.
  std::optional<int64_t> step;  // 1 if unset.
  std::optional<Extent> length;
};

// The arguments from which `GraphBuilder::Apply` makes `node` again.
Arguments ArgumentsOf(const Node& node);

// Builds a graph, inferring types:
//
//   GraphBuilder b;
//   const NodeId x = b.Input("x", {DType::kF32, {8, 128}});
//   b.AddOutput("y", b.Reduce(Op::kReduceSum, b.Apply(Op::kMul, {x, x}), {1}));
//   absl::StatusOr<Graph> graph = std::move(b).Build();
//
// The first error sticks: from then on nothing is added and the ids returned mean nothing, so a
// caller may check once, at the end. Not thread-safe.
class GraphBuilder {
 public:
  GraphBuilder() = default;
  // Goes on from a graph that has no assignments. Its nodes keep their ids.
  explicit GraphBuilder(Graph graph)
      : graph_(std::move(graph)), assignment_of_(graph_.nodes.size()) {}

  NodeId Input(std::string name, TensorType type, Shape strides = {});
  NodeId Constant(TensorType type, Scalar value);
  NodeId Table(TensorType type, std::span<const Scalar> values);
  NodeId Iota(Shape shape, DType dtype = DType::kI64);
  // An i64 of rank 0.
  NodeId Size(Extent length);
  // The same for an extent that may be negative.
  NodeId SignedSize(const Extent& number);
  // A constant of rank 0, converted as by a cast.
  NodeId Literal(DType dtype, double value);

  NodeId Apply(Op op, std::vector<NodeId> operands, const Arguments& arguments = {},
               std::string name = "");
  NodeId Cast(NodeId x, DType dtype);
  // The same for a widened graph, in which a half type is cast only to f32.
  NodeId CastByF32(NodeId x, DType dtype);
  NodeId Broadcast(NodeId x, Shape shape);
  NodeId Reshape(NodeId x, Shape shape);
  NodeId Transpose(NodeId x, const std::vector<int>& axes);
  NodeId Reduce(Op op, NodeId x, const std::vector<int>& axes, bool keep_dims = false);

  NodeId Window(NodeId x, int axis, Extent start, Extent length, int64_t step = 1);
  NodeId Contract(NodeId a, NodeId b, DType accumulator);

  // Adds `node` with the type that `InferType` gives it. An input joins the graph's inputs.
  NodeId Add(Node node);

  // Names a node for messages, unless it has a name.
  void SuggestName(NodeId id, std::string name);

  void AddOutput(std::string name, NodeId value);
  // Replaces any earlier assignment to `input`.
  void Assign(NodeId input, NodeId value);

  // Leaves a dynamic extent for the launch to check. A static one is checked now.
  void Require(Precondition precondition);

  void AddGradientRule(GradientRule rule) { graph_.gradient_rules.push_back(std::move(rule)); }
  // Bounds the nodes that all reverse passes visit, since each may visit the whole graph.
  void CountVisits(size_t nodes);

  // Makes `error` the first error, unless there is one.
  void Refuse(const absl::Status& error) { status_.Update(error); }

  // The references last until the next node is added. An id that means nothing gives a blank node.
  const Node& node(NodeId id) const;
  const TensorType& type(NodeId id) const { return node(id).type; }
  const Graph& graph() const { return graph_; }
  const absl::Status& status() const { return status_; }

  // The verified graph, or the first error.
  absl::StatusOr<Graph> Build() &&;

 private:
  NodeId Fail(const Node& node, const absl::Status& error);

  Graph graph_;
  std::vector<int> assignment_of_;  // By node: one past its place in `graph_.assignments`, or 0.
  size_t visits_ = 0;
  absl::Status status_;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_BUILDER_H_
