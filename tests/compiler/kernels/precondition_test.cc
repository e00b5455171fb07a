// What is refused for a static shape is refused for a dynamic one, by the launch.

#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/graph/canonical.h"
#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

// Launches a graph whose one input is a single element, repeated `n` times by a stride of 0.
absl::Status LaunchAt(const Machine& machine, const std::string& text, int64_t n) {
  // By way of the canonical text, as a worker gets it.
  const Graph graph = ParseExpandedGraph(Canonicalize(ParseGraph(text).value()).bytes).value();
  const DType dtype = graph.nodes[graph.inputs[0]].type.dtype;
  const Tensor input = {{dtype, {n}}, std::vector<std::byte>(n == 0 ? 0 : ByteWidth(dtype)), {0}};
  return machine.Run(graph, {&input, 1}).status();
}

struct Case {
  std::string_view dtype;
  std::string_view result;
  int64_t taken;
  int64_t refused;
  std::string_view message;
};

TEST_P(MachineTest, ALaunchRefusesWhatAStaticShapeWouldBeRefusedFor) {
  for (const auto& [dtype, result, taken, refused, message] : std::vector<Case>{
           {"u8", "argmax(x, dtype=i32)", 5, int64_t{1} << 31,
            "the extent of axis 0 of argument 0 is 2147483648, but must be at most 2147483647, "
            "since positions are given as i32"},
           {"f32", "argmin(x)", 1, 0, "is 0, but must be at least 1"},
           {"f16", "reduce_sum(x) / N", 65519, 65520, "at most 65519, since it is used as f16"},
           {"i16", "reduce_max(x) + N", 32767, 32768, "at most 32767"},
           {"u8", "reduce_max(x) + 2 * N", 127, 128, "argument 0 times 2 is 256"},
           {"i32", "reduce_max(x) + i32(N * N)", 46340, 46341, "at most 2147483647"},
           {"bool", "reduce_max(x) == N", 1, 2, "at most 1"},
           {"f32", "tile(fill([2, 2], 1), N)", 1, 0, "a number of tiles"},
           {"f32", "one_hot([0, 1], N)", 1, 0, "a number of classes"},
           {"f32", "reduce_sum(broadcast(x, [N, N, N]))", 3, 10400, "at most 2^40 elements"},
           {"f32", "narrow(x, 0, 1, 3)", 4, 3,
            "the extent of axis 0 of argument 0 is 3, but must be at least 4, since a slice must "
            "lie within its axis"},
           {"f32", "iota([5 - N])", 5, 6,
            "is 6, but must be at most 5, since a size cannot be negative"},
           {"f32", "unfold(x, 0, 4)", 4, 3, "at least 4, since a window of that length slides"},
           {"f32", "concat(split(x, 2))", 6, 7, "since a split leaves nothing over"},
           {"f32", "concat(x, x, length=N + 4)", 4, 5, "the parts of a concat add up"},
           {"i8", "reduce_sum(window(x, 0, 0, N, 1099511627776))", 2, 3, "span at most 2^40"},
       }) {
    const auto text = [&](std::string_view extent) {
      return absl::StrReplaceAll(
          absl::StrCat("input x: ", dtype, "[N] strides [0]; output y = ", result),
          {{"N", extent}});
    };
    EXPECT_TRUE(ParseGraph(text(absl::StrCat(taken))).ok()) << result;
    EXPECT_FALSE(ParseGraph(text(absl::StrCat(refused))).ok()) << result;
    EXPECT_EQ(LaunchAt(GetParam(), text("n"), taken), absl::OkStatus()) << result;
    const absl::Status status = LaunchAt(GetParam(), text("n"), refused);
    EXPECT_TRUE(absl::StrContains(status.message(), message)) << result << ": " << status;
    EXPECT_FALSE(BindDimensions(ParseGraph(text("n")).value(), {{"n", refused}}).ok()) << result;
  }
}

TEST_P(MachineTest, ARequestMayStateAPreconditionOfItsOwn) {
  const std::string text =
      "input x: f32[n] strides [0]\nrequire 4 <= 2 * n <= 8 \"I say so\"\noutput y = -x";
  EXPECT_EQ(LaunchAt(GetParam(), text, 2), absl::OkStatus());
  EXPECT_TRUE(absl::EndsWith(LaunchAt(GetParam(), text, 1).message(), "least 4, since I say so"));
  EXPECT_TRUE(absl::EndsWith(LaunchAt(GetParam(), text, 5).message(), "most 8, since I say so"));
}

}  // namespace
}  // namespace opkiln::testing
