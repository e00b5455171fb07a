#include "compiler/passes/lower_indexing.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "compiler/passes/lower_concats.h"
#include "gtest/gtest.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

// `step` is an expression of $0, the value before it.
Graph Chain(std::string_view step, int length) {
  std::string text = "input x0: f32[64, 64]; input order: i32[64]\n";
  for (int i = 0; i < length; ++i) {
    absl::StrAppend(&text, "x", i + 1, " = ", absl::Substitute(step, absl::StrCat("x", i)), "\n");
  }
  return Parsed(absl::StrCat(text, "output x", length));
}

bool StoresAValue(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return node.op == Op::kFetch && graph.nodes[node.operands[0]].op != Op::kInput;
  });
}

TEST(LowerIndexing, AChainOfReadsGrowsByAConstantFactor) {
  for (const char* step : {
           "$0 + window($0, 1, -1, 64) * window($0, 1, 1, 64)",
           "$0 + window($0, 0, -1, 64) * transpose(window($0, 0, 1, 64))",
           "$0 + gather($0, order, 0)",
           "exp(window($0, 1, 1, 64))",
           "concat(exp(window($0, 1, 32, 32)), -window($0, 1, 0, 32), axis=1)",
       }) {
    for (const int length : {30, 300}) {
      const Graph graph = LowerConcats(Chain(step, length), /*places_parts=*/false);
      EXPECT_LT(LowerIndexing(graph).nodes.size(), 12 * graph.nodes.size()) << step << length;
    }
  }
}

TEST(LowerIndexing, AFewShiftsOrACheapValueStoreNothing) {
  EXPECT_FALSE(StoresAValue(LowerIndexing(Chain("exp($0) + window(exp($0), 1, 1, 64)", 2))));
  std::string shifts = "input x: f32[64]; h = x * x; output y = h";
  for (int i = 1; i < 20; ++i) absl::StrAppend(&shifts, " + window(h, 0, ", i, ", 64)");
  EXPECT_FALSE(StoresAValue(LowerIndexing(Parsed(shifts))));
}

TEST(LowerIndexing, EqualReadsOfManyResultsShareTheirOperand) {
  std::string text = "input h0: f32[64]\n";
  for (int i = 0; i < 30; ++i) {
    absl::SubstituteAndAppend(&text, "h$1 = exp(h$0); output y$0 = window(h$1, 0, 1, 70)\n", i,
                              i + 1);
  }
  EXPECT_FALSE(StoresAValue(LowerIndexing(Parsed(text))));
}

}  // namespace
}  // namespace opkiln::testing
