// The fixture of tests that run on every back end.

#ifndef OPKILN_TESTS_COMPILER_KERNELS_MACHINE_TEST_H_
#define OPKILN_TESTS_COMPILER_KERNELS_MACHINE_TEST_H_

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/graph/text.h"
#include "gtest/gtest.h"
#include "tests/compiler/harness/machine.h"

namespace opkiln::testing {

class MachineTest : public ::testing::TestWithParam<Machine> {
 protected:
  // Against the reference interpreter, on random inputs.
  static void Check(std::string_view text) {
    const absl::StatusOr<Graph> graph = ParseGraph(text);
    ASSERT_TRUE(graph.ok()) << graph.status();
    const absl::Status status = GetParam().Check(*graph);
    EXPECT_TRUE(status.ok()) << status << "\n" << text;
  }

  // One compile, checked with the dimensions b and n at each pair of values.
  static void CheckAt(std::string_view text,
                      const std::vector<std::pair<int64_t, int64_t>>& sizes) {
    const absl::StatusOr<Graph> graph = ParseGraph(text);
    ASSERT_TRUE(graph.ok()) << graph.status();
    std::vector<DimensionValues> values;
    for (const auto& [b, n] : sizes) values.push_back({{"b", b}, {"n", n}});
    const absl::Status status = GetParam().CheckAt(*graph, values);
    EXPECT_TRUE(status.ok()) << status << "\n" << text;
  }

  // Calls `test(T(), name of its dtype)` for float, and for double if the machine has it.
  static void ForEachFloat(auto test) {
    test(float(), "f32");
    if (GetParam().has_f64) test(double(), "f64");
  }

  // The first result, for inputs that are all arrays of In.
  template <typename Out, typename In>
  static absl::StatusOr<std::vector<Out>> Run(std::string_view text,
                                              const std::vector<std::vector<In>>& arrays) {
    const Graph graph = ParseGraph(text).value();
    std::vector<Tensor> inputs;
    for (const std::vector<In>& array : arrays) {
      const std::span<const std::byte> bytes = std::as_bytes(std::span(array));
      inputs.push_back(
          {graph.nodes[graph.inputs[inputs.size()]].type, {bytes.begin(), bytes.end()}});
    }
    const absl::StatusOr<std::vector<Tensor>> results = GetParam().Run(graph, inputs);
    if (!results.ok()) return results.status();
    const std::vector<std::byte>& bytes = results->front().bytes;
    std::vector<Out> values(bytes.size() / sizeof(Out));
    std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }
};

}  // namespace opkiln::testing

#endif  // OPKILN_TESTS_COMPILER_KERNELS_MACHINE_TEST_H_
