#include "compiler/graph/verify.h"

#include <functional>

#include "compiler/graph/builder.h"
#include "compiler/graph/limits.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

TEST(Verify, NamesEachBrokenRule) {
  const std::vector<std::pair<std::function<void(Graph&)>, std::string_view>> cases = {
      {[](Graph& g) { g.nodes[3].operands[0] = 4; }, "node 's' (add): operand 4 is not an earlier"},
      {[](Graph& g) { g.nodes[3].operands.pop_back(); }, "takes 2 operands, not 1"},
      {[](Graph& g) { g.nodes[3].type.shape = {6}; }, "as f32[6], but the result is f32[2, 3]"},
      {[](Graph& g) { g.nodes[3].op = static_cast<Op>(200); }, "node 3 has an unknown operator"},
      {[](Graph& g) { g.nodes[2].attributes.value = 0.1; }, "0.1 is not a value of f32"},
      {[](Graph& g) { g.nodes[4].attributes.axes = {1, 0}; }, "must be distinct and ascending"},
      {[](Graph& g) { g.nodes[4].attributes.axes = {2}; }, "out of range for shape [2, 3]"},
      {[](Graph& g) { g.nodes[1].type.shape = Shape(9, 1); }, "rank 9 is over the limit of 8"},
      {[](Graph& g) { g.nodes[1].type.shape = {1LL << 32, 1LL << 32}; }, "limit of 2^40"},
      {[](Graph& g) { g.nodes[1].type.shape = {0, 1LL << 40, 1LL << 40}; }, "limit of 2^40"},
      {[](Graph& g) { g.inputs.pop_back(); }, "node 'y' (input): must be listed once"},
      {[](Graph& g) { g.inputs.push_back(3); }, "node 3 is listed as an input"},
      {[](Graph& g) { g.nodes[1].name = "x"; }, "two inputs are named 'x'"},
      {[](Graph& g) { g.nodes[1].name = "a\nb"; }, "without control characters"},
      {[](Graph& g) { g.nodes[1].name = "\xff"; }, "must be UTF-8"},
      {[](Graph& g) { g.outputs[0].name = "x"; }, "has the name of an input"},
      {[](Graph& g) { g.outputs[0].value = 9; }, "refers to no node"},
      {[](Graph& g) { g.outputs.clear(); }, "no output"},
      {[](Graph& g) { g.assignments = {{3, 0}}; }, "only an input can be assigned"},
      {[](Graph& g) { g.assignments = {{0, 4}}; }, "cannot be assigned f32[2]"},
      {[](Graph& g) { g.assignments = {{0, 3}, {0, 1}}; }, "assigned twice"},
      {[](Graph& g) { g.nodes.resize(kMaxExpandedNodes + 1); }, "over the limit of 100000"},
  };
  for (const auto& [damage, message] : cases) {
    Graph graph = Parsed("input x, y: f32[2, 3]; s = x + 1; output r = reduce_sum(s, 1)");
    damage(graph);
    EXPECT_TRUE(Refused(Verify(graph), message));
  }
}

TEST(Builder, KeepsTheFirstError) {
  GraphBuilder b;
  const NodeId x = b.Input("x", {DType::kF32, {2, 3}});
  const NodeId bad = b.Reshape(x, {4});
  b.Assign(x, b.Reduce(Op::kReduceSum, bad, {7}));
  b.AddOutput("y", b.Cast(bad, DType::kI8));
  EXPECT_TRUE(Refused(std::move(b).Build().status(), "reshape: shape [2, 3] has 6 elements"));
}

}  // namespace
}  // namespace opkiln::testing
