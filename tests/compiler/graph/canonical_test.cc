#include "compiler/graph/canonical.h"

#include <algorithm>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/verify.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

// Renames everything and shuffles every order that has no meaning.
Graph Shuffled(const Graph& graph, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<std::pair<uint64_t, NodeId>> times;  // Each later than its operands'.
  for (const Node& node : graph.nodes) {
    uint64_t ready = 0;
    for (const NodeId operand : node.operands) ready = std::max(ready, times[operand].first);
    times.emplace_back(ready + 1 + random() % 1000, times.size());
  }
  std::ranges::sort(times);
  Graph result = graph;
  result.nodes.clear();
  std::vector<NodeId> moved(graph.nodes.size());
  for (const auto& [time, id] : times) {
    moved[id] = static_cast<NodeId>(result.nodes.size());
    Node& node = result.nodes.emplace_back(graph.nodes[id]);
    node.name = absl::StrCat("n", random());
    for (NodeId& operand : node.operands) operand = moved[operand];
    if (InfoOf(node.op).commutative) std::ranges::shuffle(node.operands, random);
  }
  for (NodeId& input : result.inputs) input = moved[input];
  for (Output& output : result.outputs) output = {absl::StrCat("o", random()), moved[output.value]};
  for (Assignment& a : result.assignments) a = {moved[a.input], moved[a.value]};
  std::ranges::shuffle(result.inputs, random);
  std::ranges::shuffle(result.outputs, random);
  std::ranges::shuffle(result.assignments, random);
  return result;
}

// What a launch leaves in the arguments: the inputs, then the outputs.
std::vector<Tensor> Launched(const Graph& graph, std::vector<Tensor> arguments) {
  const absl::StatusOr<std::vector<Tensor>> results = Interpret(graph, arguments);
  if (!results.ok()) return {};
  auto result = results->begin();
  for (size_t i = 0; i < graph.outputs.size(); ++i) arguments.push_back(*result++);
  for (const Assignment& assignment : graph.assignments) {
    arguments[std::ranges::find(graph.inputs, assignment.input) - graph.inputs.begin()] = *result++;
  }
  return arguments;
}

void ExpectSameValuesThroughSlots(const Graph& graph) {
  const CanonicalGraph canonical = Canonicalize(graph);
  ASSERT_TRUE(Verify(canonical.graph).ok());
  const std::vector<Tensor> inputs = RandomInputs(graph, 1);
  std::vector<Tensor> placed(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) placed.at(canonical.input_slots[i]) = inputs[i];
  const std::vector<Tensor> by_slot = Launched(Parsed(canonical.bytes), placed);
  std::vector<Tensor> by_request;
  if (!by_slot.empty()) {
    for (const int slot : canonical.input_slots) by_request.push_back(by_slot.at(slot));
    for (const int slot : canonical.output_slots) by_request.push_back(by_slot.at(slot));
  }
  EXPECT_EQ(Spelt(by_request), Spelt(Launched(graph, inputs)));
}

TEST(Canonical, IgnoresNamesAndOrderButKeepsValues) {
  for (uint64_t seed = 0; seed < 2000 && !HasFailure(); ++seed) {
    const Graph graph = TinyGraph(seed);
    const Graph shuffled = Shuffled(graph, seed);
    EXPECT_EQ(Canonical(shuffled), Canonical(graph)) << "seed " << seed;
    ExpectSameValuesThroughSlots(shuffled);
  }
}

TEST(Canonical, BreaksTiesBetweenSymmetricInputs) {
  for (const std::string_view body : {
           "output p = a - b, q = c - d, r = e - f",
           "output p = a - b, q = b - c, r = c - d, s = d - e, t = e - f, u = f - a",
           "output p = a - b, q = b - a, r = c - d, s = d - e, t = e - f, u = f - c",
           "output p = a * b + c * d, q = a * c + b * d, r = e + f",
           "output p = a + b, q = b + c, r = c + d, s = d + e, t = e + f",
           "output p = exp(a), q = exp(b), r = exp(b), s = c",
           "old = a; assign a = b; assign b = c; assign c = old; assign d = d",
       }) {
    const Graph graph = Parsed(absl::StrCat("input a, b, c, d, e, f: f32[3]\n", body));
    for (uint64_t seed = 0; seed < 50; ++seed) {
      ASSERT_EQ(Canonical(Shuffled(graph, seed)), Canonical(graph)) << body;
      ExpectSameValuesThroughSlots(Shuffled(graph, seed));
    }
  }
}

TEST(Canonical, HandlesThousandsOfEqualSubgraphs) {
  std::string text;
  for (int i = 0; i < 3000; ++i) {
    absl::StrAppend(&text, "input a", i, ", b", i, ": f32; output y", i, " = a", i, "-b", i, "\n");
  }
  const Graph graph = Parsed(text);
  EXPECT_TRUE(Canonical(Shuffled(graph, 1)) == Canonical(graph));
}

TEST(Canonical, IgnoresDeadAndRepeatedNodes) {
  EXPECT_EQ(Canonical("input x: f32[2]; dead = log(x) + 7; output y = exp(x) * exp(x)"),
            Canonical("input x: f32[2]; e = exp(x); output y = e * e"));
}

TEST(Canonical, TellsEveryChangeApart) {
  std::set<std::string> seen;
  for (const std::string_view body : {
           "output y = a + 0",
           "output y = a + -0",
           "output y = a + 1",
           "output y = a + 1.0000001",
           "output y = a - 1",
           "output y = 1 - a",
           "output y = a - a",
           "output y = a - b",
           "output y = a - b, z = a - b",
           "output y = a - b, z = b - a",
           "assign a = a - b",
           "assign b = a - b",
           "output y = maximum(a, 0)",
           "output y = maximum(0, a)",
           "output y = f16(a)",
           "output y = bf16(a)",
           "output y = reshape(a, [4])",
           "output y = reshape(a, [4, 1])",
           "output y = reduce_sum(a, 0)",
           "output y = reduce_sum(a, 1)",
           "output y = reduce_sum(a, 1, true)",
           "output y = layer_norm(a, b, b)",
           "output y = layer_norm(a, b, b, epsilon=1e-6)",
           "input unused: f32; output y = a - b",
           "input unused: f64; output y = a - b",
       }) {
    EXPECT_TRUE(seen.insert(Canonical(absl::StrCat("input a, b: f32[2, 2]\n", body))).second)
        << body;
  }
}

TEST(Canonical, IgnoresTheNamesOfDimensionsButNotWhichAreEqual) {
  const std::string key = Canonical(
      "input x: f32[a, b]; input y: f32[b, c]; output s = reshape(x, [a * b]), t = size(c * c)");
  EXPECT_EQ(key, Canonical("input y: f32[d1, d0]; input x: f32[z, d1]\n"
                           "output t = size(d0 * d0), s = reshape(x, [-1])"));
  EXPECT_EQ(Canonical(key), key);
  // Only a dimension tells these inputs apart.
  EXPECT_EQ(Canonical("input x: f32[a]; input y: f32[b]; output s = size(a * a * b)"),
            Canonical("input x: f32[a]; input y: f32[b]; output s = size(a * b * b)"));
  EXPECT_NE(Canonical("input x: f32[a, a]; output x"), Canonical("input x: f32[a, b]; output x"));
}

}  // namespace
}  // namespace opkiln::testing
