// The suite of every back end on the simulator, and what only tile programs have.

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "tests/compiler/backends/ascend/simulated_chip.h"
#include "tests/compiler/harness/random_graph.h"
#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

using abi::tile::kBufferBytes;
using abi::tile::Opcode;
using ::testing::IsSubstring;

INSTANTIATE_TEST_SUITE_P(Simulated, MachineTest, ::testing::Values(SimulatedAscend()),
                         ::testing::PrintToStringParamName());

abi::Artifact Compiled(std::string_view text) {
  return CompileForAscend(ParseGraph(text).value()).value();
}

runtime::ascend::Usage UsageOf(std::string_view text) {
  const auto usage = SimulateOnce(ParseGraph(text).value(), Compiled(text));
  EXPECT_TRUE(usage.ok()) << usage.status().message();
  return usage.ok() ? *usage : runtime::ascend::Usage();
}

// Over each argument once, or twice if it is assigned.
double TrafficOf(std::string_view text) {
  int64_t least = 0;
  for (const abi::Argument& argument : Compiled(text).arguments) {
    int64_t bytes = ByteWidth(argument.dtype);
    for (const int64_t extent : argument.shape) bytes *= extent;
    least += argument.access == abi::Access::kReadWrite ? 2 * bytes : bytes;
  }
  const runtime::ascend::Usage usage = UsageOf(text);
  return static_cast<double>(usage.bytes_loaded + usage.bytes_stored) / static_cast<double>(least);
}

int64_t CountOf(const abi::Artifact& artifact, Opcode opcode) {
  return std::ranges::count(artifact.tile_program.at(0).instructions, opcode,
                            &abi::tile::Instruction::opcode);
}

TEST_P(MachineTest, SumsAndScansGoOnFromTileToTile) {
  for (const char* dtype : {"f32", "i8", "u32", "i64"}) {
    for (const char* result : {"running_sum(x, 0)", "running_sum(x, 1)", "reduce_max(x, [0])",
                               "x - reduce_sum(x, [1], true)"}) {
      for (const char* shape : {"3, 30011", "30011, 3"})
        Check(absl::Substitute("input x: $0[$1]\noutput y = $2", dtype, shape, result));
    }
  }
  Check("input x: f32[2, 30011]\noutput y = cumprod(1 + tanh(x) / 64, 1)");
}

TEST_P(MachineTest, ATrianglesDiagonalMovesWithItsTile) {
  Check("input x: f32[2, 700, 900]\noutput y = triu(x, 5)\noutput z = tril(x, -130)");
}

TEST_P(MachineTest, RowsAndColumnsThatNoTileHoldsAreTwoKernels) {
  constexpr std::string_view kText = R"(input a, b, c, d, e, f, g, h, i, j, k, l: f32[64, 4096]
                                        x = a + b + c + d + e + f + g + h + i + j + k + l
                                        output y = x - reduce_sum(x, [1], true)
                                        output z = reduce_sum(x, [0]))";
  Check(kText);
  EXPECT_GE(Compiled(kText).steps.size(), 2U);
}

// A sum that is assigned comes last, unless it is split among cores.
TEST_P(MachineTest, TheTileFitsTheKernelAsItIsAfterSplitting) {
  for (const char* result : {"erf(z) / exp(x)", "tanh(z) - exp(x)", "pow(x, z) / exp(x)"}) {
    Check(absl::Substitute(R"(input x, z: f32[400000]
                              input total: f32[]
                              assign total = reduce_sum(exp(x))
                              output y = $0)",
                           result));
  }
}

TEST_P(MachineTest, ALongChainOfComparisons) {
  std::string text = "input a, b: f32[64]\nx0 = a < b\n";
  for (int i = 1; i <= 45; ++i) text += absl::Substitute("x$0 = x$1 != (a < $0 / 16)\n", i, i - 1);
  Check(text + "output y = x45");
}

TEST_P(MachineTest, WideRowsThatEndWithinARepeatAreConverted) {
  Check("input x: f16[480, 2100]\noutput y = softmax(x)");
  Check("input x: i32[480, 1030]\noutput y = reduce_sum(i64(x), [0])");
}

TEST(TrafficTest, ARowThatFitsIsMovedOnce) {
  for (const char* text : {
           "input x: f32[512, 1000]\noutput y = softmax(x)",
           "input x: f32[48, 9000]\noutput y = softmax(x)",
           "input x: f32[256, 768]\ninput g, b: f32[768]\noutput y = layer_norm(x, g, b)",
           "input x: f16[512, 3072]\ninput b: f16[3072]\noutput y = gelu(x + b)",
           "input x: f32[700, 600]\ninput z: f32[600, 700]\noutput y = transpose(x) + z",
           "input x: f16[8, 4, 900, 16]\noutput y = reduce_sum(x, [0, 2])",
           "input x, g: f32[300000]\nassign x = x - g\noutput norm = reduce_sum(g * g)",
           R"(input x: f32[1024, 1024]
              output y = x - reduce_sum(x, [1], true)
              output z = reduce_sum(x, [0]))",
       }) {
    const double traffic = TrafficOf(text);
    EXPECT_GE(traffic, 1) << text;
    EXPECT_LE(traffic, 1.1) << text;
  }
}

TEST_P(MachineTest, ExactlyOneScheduleRunsForADynamicRow) {
  CheckAt(
      "input x: i32[b, n]\nassign x = x + reduce_sum(x, [1], true)\noutput y = reduce_max(x, [1])",
      {{3, 0}, {0, 3}, {3, 1}, {99, 128}, {99, 129}, {9, 1024}, {9, 1025}, {3, 4096}, {3, 4097}});
}

TEST(TrafficTest, ADynamicRowThatFitsIsMovedOnce) {
  const Graph graph = ParseGraph("input x: f32[b, n]\noutput y = softmax(x)").value();
  const abi::Artifact artifact = CompileForAscend(graph).value();
  for (const int64_t length : {10, 1000, 4096}) {
    const auto usage =
        SimulateOnce(BindDimensions(graph, {{"b", 50}, {"n", length}}).value(), artifact);
    ASSERT_TRUE(usage.ok()) << usage.status().message();
    EXPECT_EQ(usage->bytes_loaded, 50 * length * sizeof(float));
  }
}

TEST(TrafficTest, ALongerRowIsLoadedForEachSweep) {
  EXPECT_EQ(TrafficOf("input x: f32[32, 60000]\noutput y = softmax(x)"), 2);
}

TEST(TilerTest, TakesAllCoresAndNearlyAllOfTheBuffer) {
  for (const char* text : {"input x, z: f32[3000000]\noutput y = x + z",
                           "input x: f32[9600, 200]\noutput y = softmax(x)"}) {
    const runtime::ascend::Usage usage = UsageOf(text);
    EXPECT_EQ(usage.cores, 48U) << text;
    EXPECT_GT(usage.buffer_bytes, 0.95 * kBufferBytes) << text;
    EXPECT_EQ(CountOf(Compiled(text), Opcode::kFlip), 1) << text;
  }
}

TEST(TilerTest, GatheredRowsAndTransposesAvoidTheScalarUnit) {
  for (const char* text : {"input x: f32[99, 256]\ninput i: i32[500]\noutput y = gather(x, i, 0)",
                           "input x: f16[300, 500]\noutput y = transpose(x)"})
    EXPECT_EQ(CountOf(Compiled(text), Opcode::kFetch), 0) << text;
}

TEST(TilerTest, UsesTheCallersTile) {
  const Graph graph = ParseGraph("input x: f32[100, 1000]\noutput y = -x").value();
  const abi::Artifact artifact = CompileForAscend(graph, {6, 64}).value();
  ASSERT_FALSE(artifact.tile_program.at(0).tiles.empty());
  for (const abi::tile::Tile& tile : artifact.tile_program[0].tiles)
    EXPECT_EQ(std::pair(tile.rows, tile.columns), std::pair(6, 64));
}

TEST(TilerTest, RefusesAnIllegalTileWithTheReason) {
  const auto error = [](std::vector<int64_t> tile) {
    const Graph graph = ParseGraph("input x: f32[n, 1000]\noutput y = -x").value();
    return std::string(CompileForAscend(graph, std::move(tile)).status().message());
  };
  EXPECT_PRED_FORMAT2(IsSubstring, "take 256000 bytes, and a core has 188416", error({16, 1000}));
  EXPECT_PRED_FORMAT2(IsSubstring, "nor a multiple of the 8 elements of a block", error({4, 12}));
  EXPECT_PRED_FORMAT2(IsSubstring, "a transfer at most 4095", error({4096, 8}));
  EXPECT_PRED_FORMAT2(IsSubstring, "a transfer at most 4095", error({INT64_MAX, 8}));
  EXPECT_PRED_FORMAT2(IsSubstring, "at least 1", error({0, 8}));
  EXPECT_PRED_FORMAT2(IsSubstring, "has rank 1", error({8}));
}

// Small tiles also give most graphs loops, and so streams and accumulators.
TEST(TilerTest, EveryLegalTileGivesTheRightValues) {
  int legal = 0;
  for (uint64_t seed = 1000; seed < 1400; ++seed) {
    const Graph graph = RandomGraph(seed);
    std::vector<int64_t> tile(graph.nodes[graph.inputs[0]].type.shape.size(),
                              1 + static_cast<int64_t>(seed % 5));
    if (tile.empty() || UsesF64(graph)) continue;
    tile.back() = 32;
    const absl::Status status = SimulatedAscend(tile).CheckAt(graph, RandomDimensions(graph, seed));
    if (absl::StartsWith(status.message(), "the tile")) continue;
    ++legal;
    EXPECT_TRUE(status.ok()) << "seed " << seed << ": " << status << "\n" << PrintGraph(graph);
  }
  EXPECT_GT(legal, 200);
}

TEST(SourceTest, HasOneStatementForEachInstruction) {
  const abi::Artifact artifact = Compiled("input x: f16[b, 100]\noutput y = softmax(tanh(x))");
  const std::vector<std::string> lines = absl::StrSplit(artifact.code, '\n');
  const auto first = std::ranges::find(lines, "  set_vector_mask(-1, -1);") + 1;
  const std::vector<abi::tile::Instruction>& instructions =
      artifact.tile_program.at(0).instructions;
  ASSERT_EQ(std::find(first, lines.end(), "}") - first, std::ssize(instructions));
  for (size_t i = 0; i < instructions.size(); ++i) {
    const Opcode opcode = instructions[i].opcode;
    if (UnitOf(opcode) != abi::tile::Unit::kVector || opcode == Opcode::kSelect ||
        opcode == Opcode::kCompareScalar)
      continue;
    EXPECT_PRED_FORMAT2(IsSubstring,
                        absl::Substitute("$0(t$1,", InfoOf(opcode).name, instructions[i].tiles[0]),
                        first[i]);
  }
}

}  // namespace
}  // namespace opkiln::testing
