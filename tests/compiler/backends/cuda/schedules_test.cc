// Sizes on both sides of the thresholds that only GPU schedules have.

#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

using absl::Substitute;

TEST_P(MachineTest, ScansSpanLanesWarpsAndTrips) {
  for (const char* shape : {"300, 64", "9, 1001", "3, 4096", "600, 4100", "1, 70002"}) {
    for (const char* dtype : {"i32", "i8", "f16"}) {
      Check(Substitute("input x: $0[$1]\noutput y = running_sum(x, 1)", dtype, shape));
    }
  }
  for (const char* shape : {"2001, 3", "700, 520", "11, 70000"}) {
    Check(Substitute("input x: i32[$0]\noutput y = running_sum(x, 0)", shape));
  }
}

TEST_P(MachineTest, ScansShareABlockWithReductionsAndEachOther) {
  for (const char* shape : {"5, 2000", "2, 40000"}) {
    Check(Substitute(R"(input x: i64[$0]
                        s = running_sum(x - reduce_max(x, [1], true), 1)
                        output y = running_sum(s, 1) - reduce_min(s, [1], true))",
                     shape));
  }
}

TEST_P(MachineTest, ExactlyOneScheduleRunsForADynamicRow) {
  for (const char* result : {"assign x = x + reduce_sum(x, [1], true)",
                             "assign x = running_sum(x, 1)", "output y = reduce_sum(x, [1]) + 1"}) {
    CheckAt(absl::StrCat("input x: i32[b, n]\n", result), {{3, 0},
                                                           {3, 1},
                                                           {19, 64},
                                                           {19, 65},
                                                           {19, 256},
                                                           {19, 257},
                                                           {3, 512},
                                                           {3, 513},
                                                           {3, 1025},
                                                           {3, 2049},
                                                           {3, 4096},
                                                           {3, 4097},
                                                           {3, 8192},
                                                           {3, 8193}});
  }
  CheckAt("input x: i32[b, n, 4004]\nassign x = x + reduce_sum(x, [1, 2], true)",
          {{2, 0}, {2, 1}, {2, 4}, {2, 5}, {2, 8}, {2, 9}});
  CheckAt(
      "input x: i32[b, n, 256]\noutput y = x + reduce_sum(x, [1, 2], true)\n"
      "output total = reduce_sum(x, [1, 2])",
      {{2, 0}, {2, 1}, {2, 3}});
}

TEST_P(MachineTest, DynamicRowCountsSetTheTripsOfABlock) {
  CheckAt(R"(input x: i32[b, 256]
             input z: i32[n, 256]
             output rows = x - reduce_sum(x, [1], true)
             output columns = reduce_sum(x, [0])
             output others = reduce_sum(z, [0]))",
          {{0, 0}, {1, 1}, {4300, 9000}});
}

TEST_P(MachineTest, AReductionBesideAMapIsSplitFinely) {
  Check("input x: i32[2500004]\noutput y = x + 1\noutput total = reduce_sum(x)");
}

TEST_P(MachineTest, TransposesWithoutWholeVectorsKeepEachElement) {
  for (const char* dtype : {"bool", "i8", "f16", "bf16", "f32", "i64"}) {
    for (const char* shape : {"31, 33", "33, 31", "32, 33", "33, 32", "65, 127", "100, 67"})
      Check(Substitute("input x: $0[$1]\noutput y = transpose(x, [1, 0])", dtype, shape));
  }
  for (const char* order : {"0, 2, 1", "2, 1, 0", "2, 0, 1", "1, 2, 0"})
    Check(Substitute("input x: i32[33, 35, 37]\noutput y = transpose(x, [$0]) + 1", order));
  CheckAt(R"(input x: i32[b, n]
             input z: i32[n, b]
             input bias: i32[b]
             assign z = transpose(x, [1, 0]) * z + bias)",
          {{0, 5}, {5, 0}, {1, 1}, {3, 70}, {32, 32}, {64, 33}, {97, 130}});
}

TEST_P(MachineTest, MoreTransposedOperandsThanSharedMemoryHolds) {
  std::string graph = "input x0: i64[45, 39]\ns0 = transpose(x0, [1, 0])\n";
  for (int i = 1; i < 8; ++i) {
    absl::SubstituteAndAppend(
        &graph, "input x$0: i64[45, 39]\ns$0 = s$1 * 3 - transpose(x$0, [1, 0])\n", i, i - 1);
  }
  Check(graph + "output y = s7");
}

TEST_P(MachineTest, BlocksThatShareAScatterKeepItsOrder) {
  constexpr int kBins = 97;
  std::vector<int32_t> updates(1001);
  std::iota(updates.begin(), updates.end(), 0);
  std::vector<int32_t> indices;
  std::vector<int32_t> last(kBins);
  for (const int32_t update : updates) last[indices.emplace_back(update * 31 % kBins)] = update;
  EXPECT_EQ((Run<int32_t, int32_t>(R"(input x: i32[97]
                                      input i, u: i32[1001]
                                      output y = scatter(x, i, u, combine=assign))",
                                   {std::vector<int32_t>(kBins), indices, updates})
                 .value()),
            last);

  // One is lost beside 2^24, so only this order gives each bin exactly 1.
  std::vector<float> terms;
  std::vector<float> bins;
  for (const float term : {0x1p24F, 1.0F, -0x1p24F, 1.0F}) {
    for (int bin = 0; bin < kBins; ++bin) {
      terms.push_back(term);
      bins.push_back(static_cast<float>(bin));
    }
  }
  EXPECT_EQ((Run<float, float>(R"(input i, u: f32[388]
                                  zero: f32[97] = 0
                                  output y = scatter_sum(zero, i32(i), u, 0))",
                               {bins, terms})
                 .value()),
            std::vector(kBins, 1.0F));
}

}  // namespace
}  // namespace opkiln::testing
