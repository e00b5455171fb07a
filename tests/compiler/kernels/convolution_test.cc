// Convolutions, as every back end must compute them.

#include <vector>

#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

TEST_P(MachineTest, AConvolutionHasTheValuesWorkedOutByHand) {
  const auto run = [](std::string_view text, const std::vector<std::vector<float>>& arrays) {
    return Run<float, float>(text, arrays).value();
  };
  EXPECT_EQ(run("input x: f32[1, 1, 5]; input w: f32[1, 1, 3]; output y = conv(x, w, strides=2, "
                "padding=1)",
                {{1, 2, 3, 4, 5}, {100, 10, 1}}),
            (std::vector<float>{12, 234, 450}));
  EXPECT_EQ(run("input x: f32[1, 1, 2]; input w: f32[1, 1, 3]; output y = conv_transpose(x, w, "
                "strides=2)",
                {{1, 2}, {100, 10, 1}}),
            (std::vector<float>{100, 10, 201, 20, 2}));
  EXPECT_EQ(
      run("input x: f32[1, 1, 3]; input dy: f32[1, 1, 2]; output y = conv_weight_grad(x, dy, 2)",
          {{1, 2, 3}, {10, 1}}),
      (std::vector<float>{12, 23}));
}

TEST_P(MachineTest, ConvolutionsAndTheirGradients) {
  Check(R"(input x: f32[2, 4, 7, 6]; input w: f32[6, 2, 3, 2]; input dy: f32[2, 6, 4, 4]
           output y = relu(conv(x, w, strides=2, padding=1, groups=2))
           output dx = conv_transpose(dy, w, strides=2, padding=1, groups=2)
           output dw = conv_weight_grad(x, dy, [3, 2], strides=2, padding=1, groups=2))");
  CheckAt(R"(input x, dy: f16[b, 9, 5]; input w: f16[5, 3, 1]; input unused: f32[n]
             output y = conv(x, w, padding=2, dilations=2, groups=5, channels_last=true)
             output dx = conv_transpose(dy, w, padding=2, dilations=2, groups=5, channels_last=true)
             output dw = conv_weight_grad(x, dy, 3, padding=2, dilations=2, groups=5, channels_last=true))",
          {{0, 0}, {3, 0}});
}

}  // namespace

}  // namespace opkiln::testing
