#include "compiler/passes/pipeline.h"

#include "absl/strings/match.h"
#include "compiler/graph/text.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

TEST(RunGraphPasses, EveryPassLeavesARandomGraphValid) {
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    const Graph graph = TinyGraph(seed);
    ASSERT_EQ(RunGraphPasses(graph, {.verifies = true}, [](auto, auto&) {}).status(),
              absl::OkStatus())
        << PrintGraph(graph);
  }
}

TEST(RunGraphPasses, NamesThePassAfterWhichTheGraphIsInvalid) {
  Graph graph = Parsed("input x: f32[2]; output y = -x, z = x + x");
  graph.outputs[1].name = "y";
  const absl::Status status =
      RunGraphPasses(graph, {.verifies = true}, [](auto, auto&) {}).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kInternal);
  EXPECT_TRUE(absl::StartsWith(status.message(), "after the pass decompose")) << status;
}

}  // namespace
}  // namespace opkiln::testing
