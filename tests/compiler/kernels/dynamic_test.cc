// One artifact at many sizes, from empty to past every threshold of a static schedule.

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

using Sizes = std::vector<std::pair<int64_t, int64_t>>;

Sizes Wide() {
  return {{0, 5}, {5, 0}, {1, 1}, {3, 17}, {37, 64}, {2, 131}, {4100, 9}, {3, 40001}, {300, 1000}};
}

TEST_P(MachineTest, DynamicRowsOfAnyLength) {
  for (const char* expression : {"softmax(x)", "layer_norm(x, w, w)", "tanh(x + w)",
                                 "cumsum(x, axis=1)", "reduce_mean(x, axes=[1])"}) {
    CheckAt(absl::StrCat("input x: f16[b, n]\ninput w: f16[n]\noutput y = ", expression), Wide());
  }
}

TEST_P(MachineTest, DynamicReductionsThatSpanTasks) {
  for (const char* results :
       {"output y = reduce_sum(x)", "output y = reduce_max(x, axes=[0])",
        "output y = softmax(x, axes=[0])",
        "output y = x - reduce_sum(x, [1], true)\noutput z = reduce_sum(x, [0])"}) {
    CheckAt(absl::StrCat("input x: f32[b, n]\n", results), Wide());
  }
}

TEST_P(MachineTest, DynamicTransposesAndShortRows) {
  CheckAt("input x: f32[b, n]\ninput z: f32[n, b]\noutput y = transpose(x) + z", Wide());
  CheckAt("input x: f32[b, n, 3]\noutput y = softmax(x)", {{0, 1}, {1, 1}, {3, 5}, {70, 61}});
}

TEST_P(MachineTest, TransposedResultsMayHaveDynamicStrides) {
  const Sizes sizes = {{0, 3}, {1, 1}, {17, 33}, {35, 16}, {64, 70}};
  for (const char* columns : {"n", "64", "17"}) {
    for (const char* results :
         {"output y = transpose(x + z)", "output t = x * z\noutput y = transpose(t)"}) {
      CheckAt(absl::StrCat("input x, z: f32[b, ", columns, "]\ninput w: f32[n]\n", results), sizes);
    }
  }
  CheckAt("input x, z: f16[b, 24]\ninput w: f16[n]\noutput y = transpose(concat(x, z, axis=1))",
          sizes);
}

// The strides are so long that a read of the empty input would leave any stand-in for it.
TEST_P(MachineTest, AnInputThatIsEmptyOnlyAtLaunchIsNotRead) {
  for (const char* input :
       {"[b, n] strides [1, 0]", "[b, n] strides [16777216, 0]", "[b, n] strides [16777216, 1]",
        "[n, b] strides [0, 16777216]", "[b, n, 3] strides [16777216, 0, 4194304]"}) {
    const int axis = input[1] == 'n' ? 0 : 1;
    for (const char* result :
         {"reduce_sum(x, [$0])", "reduce_max(exp(x), [$0])", "x - reduce_sum(x, [$0], true)",
          "running_sum(x, $0)", "window(x, $0, 0, 2)", "reduce_sum(window(x, 1 - $0, 1, b), [$0])",
          "reduce_sum(x)"}) {
      CheckAt(absl::StrCat("input x: f32", input, "\noutput y = ",
                           absl::StrReplaceAll(result, {{"$0", absl::StrCat(axis)}})),
              {{70, 0}, {1, 2}});
    }
  }
  CheckAt("input x: f32[b, n] strides [1024, 0]\noutput y = reduce_sum(x, [1])",
          {{100000, 0}, {70, 3}});
}

TEST_P(MachineTest, StridesMayBeDynamic) {
  CheckAt("input x: f32[b, 40] strides [n, 1]\noutput y = softmax(x)",
          {{1, 0}, {9, 0}, {9, 7}, {9, 40}, {70, 99}});
  CheckAt("input x: f32[b, 40] strides [1, n]\noutput y = x + 1", {{3, 3}, {33, 64}});
}

TEST_P(MachineTest, DynamicTablesAreGatheredFromAndScatteredInto) {
  CheckAt(R"(input table: f32[b, 48]
             input ids: i64[n]
             output rows = gather(table, ids, axis=0)
             assign table = scatter(table, ids, rows * -0.5))",
          {{1, 0}, {1, 5}, {50, 300}});
  CheckAt(
      "input x: f32[b]\ninput i: i32[n]\ninput u: f32[n]\noutput y = scatter(x, i, u, "
      "combine=assign)",
      {{4, 0}, {4, 9}});
  CheckAt("input x: f32[b, n]\noutput y = window(x, axis=1, start=2, length=40)", Wide());
}

TEST_P(MachineTest, AnIndexIntoAnEmptyTableFails) {
  const Graph graph =
      ParseGraph("input t: f32[b, 16]\ninput i: i32[3]\noutput y = gather(t, i, axis=0)").value();
  const absl::Status status = GetParam().CheckAt(graph, std::vector<DimensionValues>{{{"b", 0}}});
  EXPECT_EQ(status.message(), "b=0: index out of range");
}

}  // namespace
}  // namespace opkiln::testing
