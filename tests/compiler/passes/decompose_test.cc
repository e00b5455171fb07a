#include "compiler/passes/decompose.h"

#include <cmath>

#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

TEST(Decompose, SoftmaxIsItsFormula) {
  const Graph graph = Decompose(Parsed("input x: f64[3, 2]; output y = softmax(x, 0)"));
  const std::vector x = {TensorOf({DType::kF64, {3, 2}}, {1001, 0, 1002, -INFINITY, 1003, 0})};
  const std::vector<double> y = ValuesOf(Interpret(graph, x).value()[0]);
  const double total = std::exp(1) + std::exp(2) + std::exp(3);
  for (const int row : {0, 1, 2}) {
    EXPECT_NEAR(y[2 * row], std::exp(row + 1) / total, 1e-15);
    EXPECT_EQ(y[2 * row + 1], row == 1 ? 0 : 0.5);
  }
}

TEST(Decompose, LayerNormDoesNotCancel) {
  const Graph graph =
      Decompose(Parsed("input x, g, b: f32[2]; output y = layer_norm(x, g, b, epsilon=7)"));
  // The deviations are -3 and 3, and sqrt(9 + 7) is 4.
  EXPECT_EQ(Evaluated(graph, {{1e6 - 3, 1e6 + 3}, {2, 4}, {10, 20}}), "8.5 23");
}

TEST(Decompose, HalfCompositesGetF32Constants) {
  EXPECT_EQ(
      Evaluated(Decompose(Parsed("input x: f16; output y = reduce_mean(broadcast(x, [70000]))")),
                {{3}}),
      "3");
  EXPECT_EQ(
      Evaluated(Decompose(Parsed("input x: f16[2]; output y = layer_norm(x, 1, 5, epsilon=1e-12)")),
                {{3, 3}}),
      "5 5");
}

TEST(Decompose, Reciprocals) {
  const Graph graph = Decompose(Parsed("input x: f32[3]; output a = rsqrt(x), b = reciprocal(x)"));
  EXPECT_EQ(Evaluated(graph, {{4, -0.0, INFINITY}}), "0.5 -inf 0 | 0.25 -inf 0");
}

TEST(Decompose, ReductionsOfBools) {
  EXPECT_EQ(Evaluated(Decompose(Parsed("input x: bool[3, 2]; output a = reduce_all(x, 1), "
                                       "b = reduce_any(x, 1), c = reduce_max(x, 1)")),
                      {{0, 0, 0, 1, 1, 1}}),
            "false false true | false true true | false true true");
  EXPECT_EQ(
      Evaluated(Decompose(Parsed("input x: bool[0]; output a = reduce_all(x), b = reduce_any(x)")),
                {{}}),
      "true | false");
}

}  // namespace
}  // namespace opkiln::testing
