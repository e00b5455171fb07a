#include "compiler/passes/sink_transposes.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "compiler/graph/verify.h"
#include "gmock/gmock.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

// The shape of the graph's `exp` after the pass, once that has been checked to keep its values.
Shape ShapeOfExpAfterSinking(std::string_view statements) {
  const Graph graph = Parsed(absl::StrCat(
      "input a: f32[12, 4]; input b: f32[4, 5]; input c: f32[5, 1, 1]\n"
      "p = contract(a, b, dtype=f32); image = transpose(reshape(p, [2, 2, 3, 5]), [0, 3, 1, 2])\n",
      statements));
  const Graph after = SinkTransposes(graph);
  EXPECT_EQ(VerifyAnySize(after), absl::OkStatus());
  const std::vector<Tensor> inputs = RandomInputs(graph, 1);
  EXPECT_EQ(CheckResults(graph, inputs, Interpret(after, inputs).value()), absl::OkStatus());
  return std::ranges::find(after.nodes, Op::kExp, &Node::op)->type.shape;
}

TEST(SinkTransposes, MovesThroughElementwiseWorkReductionsAndWindows) {
  EXPECT_EQ(ShapeOfExpAfterSinking(
                "output y = exp(image * c - reduce_max(image, axes=[0, 3], keep_dims=true))"),
            (Shape{2, 2, 3, 5}));
  EXPECT_EQ(
      ShapeOfExpAfterSinking(
          "output y = exp(window(image, 3, -1, length=7)); output z = reduce_sum(y, axes=[1, 2])"),
      (Shape{2, 2, 7, 5}));
}

TEST(SinkTransposes, LeavesWorkOnAProductThatIsNotTransposed) {
  EXPECT_EQ(ShapeOfExpAfterSinking("output y = exp(image + reshape(p, [2, 5, 2, 3]))"),
            (Shape{2, 5, 2, 3}));
}

}  // namespace

}  // namespace opkiln::testing
