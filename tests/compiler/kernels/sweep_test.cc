// Every kind of schedule, over dtype widths, tails, and static and dynamic extents. Each graph also
// outputs its intermediate values, since a second use changes which lanes a code generator keeps.

#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

// Over `a` and `z = a + c`, which are T[R, C].
constexpr auto kResults = std::to_array<std::string_view>({
    "output y = z * a",
    "output y = reduce_sum(z, [1])",
    "output y = reduce_max(z, [1]); output w = reduce_min(a, [1])",
    "output m = reduce_max(z, [1], true); output y = z - m",
    "output y = reduce_sum(z, [0])",
    "output y = z - reduce_min(z, [0], true)",
    "output y = reduce_sum(z)",
    "output y = reduce_sum(z, [1]); output w = reduce_max(z, [0])",
    "output y = argmax(z, 1)",
    "output y = transpose(z)",
    "input t: T[C, R]; output y = z + transpose(t)",
    "input row: T[C]; input column: T[R, 1]; output y = z * row + column",
    "output y = running_sum(z, 1)",
    "output y = running_sum(z, 0)",
    "output y = window(z, 1, -1, C); output w = window(a, 1, 1, 2, 2)",
    "output y = flip(z, 1)",
    "input i: i32[5]; output y = gather(z, i, 0)",
    "input i: i64[R]; input v: T[7, C]; output y = scatter_max(v, i, z)",
    "input u: T[3, R, C]; output y = u + z; output w = reduce_sum(y, [1, 2])",
    "output y = f32(z); output w = reduce_sum(y, [1]); output q = z > a",
    "assign c = z - reduce_max(z, [1], true)",
});
constexpr auto kDTypeNames =
    std::to_array<std::string_view>({"i8", "i16", "f16", "i32", "f32", "i64", "f64"});
constexpr auto kColumns =
    std::to_array<std::string_view>({"2", "3", "4", "5", "7", "9", "10", "16", "18", "67", "n"});
constexpr auto kRows = std::to_array<std::string_view>({"9", "18", "35", "b"});

// Checks every `stride`-th graph. `--gtest_random_seed=N` picks others.
void Sweep(const Machine& machine, size_t stride) {
  const size_t total = kResults.size() * kDTypeNames.size() * kColumns.size() * kRows.size();
  for (size_t number = GTEST_FLAG_GET(random_seed) % stride; number < total; number += stride) {
    size_t rest = number;
    const auto next = [&](const auto& choices) {
      return choices[std::exchange(rest, rest / choices.size()) % choices.size()];
    };
    const std::string text =
        absl::StrReplaceAll(absl::StrCat("input a, c: T[R, C]; output z = a + c; ", next(kResults)),
                            {{"T", next(kDTypeNames)}, {"C", next(kColumns)}, {"R", next(kRows)}});
    const Graph graph = ParseGraph(text).value();
    std::vector<DimensionValues> sizes;
    for (const auto& [b, n] : {std::pair(1, 2), {13, 3}, {34, 17}, {7, 70}}) {
      DimensionValues& values = sizes.emplace_back();
      for (const std::string& name : DimensionsOf(graph)) values[name] = name == "b" ? b : n;
      if (values.empty()) break;
    }
    const absl::Status status = machine.CheckAt(graph, sizes, number);
    EXPECT_TRUE(status.ok()) << status << "\n" << text;
  }
}

// A prime, so that the sample meets every value of each choice.
TEST_P(MachineTest, ASampleOfTheSweepOverSchedules) { Sweep(GetParam(), 23); }

// Takes minutes. `--gtest_also_run_disabled_tests` runs it.
TEST_P(MachineTest, DISABLED_TheWholeSweepOverSchedules) { Sweep(GetParam(), 1); }

// One row at a time, these need only the low lanes of a permutation of 64-bit lanes.
TEST_P(MachineTest, ShortRowsThatAreBothStoredAndReduced) {
  for (const char* dtype : {"i64", "f64", "i32"}) {
    for (const int length : {2, 3, 4, 5}) {
      CheckAt(absl::StrCat("input x, w: ", dtype, "[b * n, ", length, "]\ninput unused: i8[b, n]\n",
                           "output z = x + w\noutput y = reduce_sum(z, [1])"),
              {{1, 13}, {2, 5}, {1, 1}});
    }
  }
}

}  // namespace
}  // namespace opkiln::testing
