// Tiles that a request sets.

#include "absl/strings/match.h"
#include "compiler/compile.h"
#include "tests/compiler/harness/random_graph.h"
#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

Target Tiled(std::vector<int64_t> tile) {
  Target target = FindTarget("x86-64-v3").value();
  target.tile = std::move(tile);
  return target;
}

absl::StatusOr<Compilation> CompileTiled(std::string_view text, std::vector<int64_t> tile) {
  return Compile(ParseGraph(text).value(), Tiled(std::move(tile)));
}

TEST(TileTest, ATaskIsOneTile) {
  EXPECT_EQ(
      CompileTiled("input x: f32[10, 100]\noutput y = -x", {4, 24})->artifact.steps[0].task_count,
      3 * 5);
  EXPECT_EQ(
      CompileTiled("input x: f32[10, 100]\noutput y = -x", {4, 999})->artifact.steps[0].task_count,
      3);
}

TEST(TileTest, OneTaskWalksAllTilesOfARow) {
  for (const char* text : {"input x: f32[10, 100]\noutput y = softmax(x)",
                           "input x: f32[10, 100]\noutput y = cumsum(x, 1)"}) {
    EXPECT_EQ(CompileTiled(text, {4, 24})->artifact.steps[0].task_count, 3);
  }
}

TEST(TileTest, ALongScanKeepsTheRankThatTheCallerSees) {
  const auto compiled = CompileTiled("input x: f32[262144]\noutput y = running_sum(x)", {1024});
  ASSERT_TRUE(compiled.ok()) << compiled.status();
  EXPECT_EQ(compiled->artifact.steps.size(), 1U);
}

TEST(TileTest, AnIllegalTileIsRefusedWithTheReason) {
  const auto error = [](std::string_view text, std::vector<int64_t> tile) {
    return std::string(CompileTiled(text, std::move(tile)).status().message());
  };
  EXPECT_EQ(error("input x: f32[10, 100]\noutput y = -x", {4, 12}),
            "the tile [4, 12] does not fit axis 1 of [10, 100]: 12 is neither the whole axis nor a "
            "multiple of the 8 lanes of a vector on x86-64-v3");
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "has rank 1",
                      error("input x: f32[10, 100]\noutput y = -x", {8}));
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "at least 1",
                      error("input x: f32[10, 100]\noutput y = -x", {0, 8}));
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "not a multiple of 24",
                      error("input x: f32[24, 4]\noutput y = -reshape(transpose(x), [96])", {32}));
}

TEST(TileTest, EveryLegalTileGivesTheRightValues) {
  int legal = 0;
  for (uint64_t seed = 0; seed < 150; ++seed) {
    const Graph graph = RandomGraph(seed);
    std::vector<int64_t> tile(graph.nodes[graph.inputs[0]].type.shape.size(),
                              1 + static_cast<int64_t>(seed % 5));
    if (tile.empty()) continue;
    tile.back() = 16 * (1 + static_cast<int64_t>(seed % 3));
    const absl::Status status =
        CpuMachine("Tiled", Tiled(tile)).CheckAt(graph, RandomDimensions(graph, seed));
    if (absl::StartsWith(status.message(), "the tile")) continue;
    ++legal;
    EXPECT_TRUE(status.ok()) << "seed " << seed << ": " << status << "\n" << PrintGraph(graph);
  }
  EXPECT_GT(legal, 50);
}

}  // namespace
}  // namespace opkiln::testing
