#include "compiler/passes/split_scans.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "compiler/graph/verify.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

Graph ScanOf(std::string_view type) {
  return Parsed(absl::StrCat("input x: ", type, "; output y = running_sum(x, axis=0)"));
}

TEST(SplitScans, CutsALongRowIntoBlocksAndKeepsItsSums) {
  for (const char* type : {"i32[131072]", "f32[135000, 2]"}) {
    const Graph graph = ScanOf(type);
    const Graph split = SplitScans(graph);
    ASSERT_EQ(VerifyAnySize(split), absl::OkStatus());
    EXPECT_EQ(std::ranges::count(split.nodes, Op::kCumSum, &Node::op), 2) << type;
    const std::vector<Tensor> inputs = RandomInputs(graph, 1);
    EXPECT_EQ(CheckResults(graph, inputs, Interpret(split, inputs).value()), absl::OkStatus())
        << type;
  }
}

TEST(SplitScans, LeavesRowsThatAreShortManyDynamicOrOfAPrimeLength) {
  for (const char* type : {"f32[65536]", "f32[131072, 8]", "f32[n]", "f32[131101]"})
    EXPECT_EQ(Canonical(SplitScans(ScanOf(type))), Canonical(ScanOf(type))) << type;
}

}  // namespace
}  // namespace opkiln::testing
