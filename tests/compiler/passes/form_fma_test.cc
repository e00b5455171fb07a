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
  for (const auto& [sum, value] : {std::pair{"a * b + c", "11 -7"},
                                   {"c + a * b", "11 -7"},
                                   {"a * b - c", "1 -9"},
                                   {"c - a * b", "-1 9"}}) {
    const Graph graph = FormFma(WithResults(absl::StrCat("output y = ", sum)));
    EXPECT_EQ(FmasIn(graph), 1) << sum;
    EXPECT_EQ(std::ranges::count(graph.nodes, Op::kMul, &Node::op), 0) << sum;
    EXPECT_EQ(Evaluated(graph, {{2, -2}, {3, 4}, {5, 1}, {0}, {0, 0}}), value) << sum;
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
