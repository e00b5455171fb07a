#include "compiler/passes/form_fma.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

Graph WithResults(std::string_view results) {
  return Parsed(absl::StrCat("input a, b, c: f32[2]; input s: f32; input i: i32[2]\n", results));
}

int64_t FmasIn(const Graph& graph) { return std::ranges::count(graph.nodes, Op::kFma, &Node::op); }

TEST(FormFma, JoinsAProductWithItsSumOrDifference) {
  for (const auto& [sum, expected] : {std::pair{"a * b + c", "abc"},
                                      {"c + a * b", "abc"},
                                      {"a * b - c", "ab-c"},
                                      {"c - a * b", "-abc"}}) {
    const Graph graph = FormFma(WithResults(absl::StrCat("output y = ", sum)));
    const Node& result = graph.nodes[graph.outputs[0].value];
    ASSERT_EQ(result.op, Op::kFma) << sum;
    std::string operands;
    for (const NodeId id : result.operands) {
      const Node& operand = graph.nodes[id];
      operands +=
          operand.op == Op::kNeg ? "-" + graph.nodes[operand.operands[0]].name : operand.name;
    }
    EXPECT_EQ(operands, expected);
  }
}

TEST(FormFma, LeavesSharedBroadcastAndIntegerProductsAndDivisors) {
  for (const char* results : {"output p = a * b; output y = p + c", "output y = s * s + c",
                              "output y = i * i + i", "output y = a / exp(a * b + c)"}) {
    EXPECT_EQ(Canonical(FormFma(WithResults(results))), Canonical(WithResults(results))) << results;
  }
}

TEST(FormFma, JoinsBeforeAReductionThatGivesADivisor) {
  EXPECT_EQ(FmasIn(FormFma(WithResults("output y = a / reduce_sum(a * b + c)"))), 1);
}

}  // namespace
}  // namespace opkiln::testing
