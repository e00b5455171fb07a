#include "tests/compiler/harness/random_graph.h"

#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

constexpr uint64_t kGraphs = 600;

// `--gtest_random_seed=N` draws other graphs.
TEST_P(MachineTest, RandomGraphsAgreeWithTheInterpreter) {
  const uint64_t first = kGraphs * GTEST_FLAG_GET(random_seed);
  uint64_t refused = 0;
  for (uint64_t seed = first; seed < first + kGraphs; ++seed) {
    const Graph graph = RandomGraph(seed);
    if (!GetParam().has_f64 && UsesF64(graph)) ++refused;
    const absl::Status status = GetParam().CheckAt(graph, RandomDimensions(graph, seed), seed);
    EXPECT_TRUE(status.ok()) << "seed " << seed << ": " << status << "\n" << PrintGraph(graph);
  }
  RecordProperty("refused", static_cast<int>(refused));
  EXPECT_LE(refused, kGraphs / 10) << "one graph in 16 has f64, and all others must run";
}

}  // namespace
}  // namespace opkiln::testing
