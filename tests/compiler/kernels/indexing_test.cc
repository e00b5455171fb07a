// Scans, gathers, scatters, windows and tables.

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "absl/strings/substitute.h"
#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

using absl::Substitute;
using Integers = std::vector<int32_t>;

TEST_P(MachineTest, ScansAlongEveryAxis) {
  for (const char* shape : {"3, 5, 7", "70, 2, 9", "2, 3, 1100", "2, 300, 70"}) {
    for (const int axis : {0, 1, 2}) {
      for (const char* dtype : {"f32", "f64", "i16"}) {
        Check(Substitute(
            "input x: $0[$1]\noutput s = running_sum(x, $2) * x\noutput p = running_prod(x, $2)",
            dtype, shape, axis));
      }
    }
  }
  Check(
      "input x: f32[9, 200]\ns = running_sum(exp(x), 1)\noutput y = s / reduce_max(s, [1], true)");
}

// In f32, the running sum of these is off by thousands of ULP.
TEST_P(MachineTest, LongScansStayAccurate) {
  const auto sums = Run<float, float>("input x: f32[32768]\noutput y = running_sum(x, 0)",
                                      {std::vector(1 << 15, 0.1F)})
                        .value();
  EXPECT_EQ(sums.back(), 0.1F * (1 << 15));
}

TEST_P(MachineTest, ARunningProductComesBackFromBeyondTheRangeOfF32) {
  EXPECT_EQ(
      (Run<float, float>("input x: f32[7]\noutput y = cumprod(x, 0)",
                         {{0x3p100F, -0x1p100F, 0x1p-149F, 0x1p-149F, 0x1p-100F, 0x1p120F, 0}})
           .value()),
      (std::vector<float>{0x3p100F, -INFINITY, -0x3p51F, -0x3p-98F, 0, -0x3p-78F, 0}));
}

TEST_P(MachineTest, ScansThatAreSplitIntoBlocks) {
  Check("input x: i32[131072]\noutput y = running_sum(x, 0)");
  Check("input x: f16[2, 150000, 3]\noutput y = running_sum(x, 1)");
  const std::string text = "input x: f32[262144]\noutput y = running_sum(x, 0)";
  EXPECT_EQ((Run<float, float>(text, {std::vector(1 << 18, 0.1F)}).value().back()),
            0.1F * (1 << 18));
  const auto zeros = Run<float, float>(text, {std::vector(1 << 18, -0.0F)}).value();
  EXPECT_TRUE(std::ranges::all_of(zeros, [](float zero) { return std::signbit(zero); }));
}

TEST_P(MachineTest, PiecesThatEndOnAndOffAVectorsEdge) {
  for (const char* dtype : {"f32", "f16", "i8"}) {
    for (const int first : {16, 24, 33, 160}) {
      for (const int second : {3, 16, 500}) {
        Check(Substitute(R"(input a: $0[5, $1]
                            input b: $0[5, $2]
                            output y = pad(concat(a, b, a, axis=1), [16], [7], axes=[1], value=3))",
                         dtype, first, second));
      }
    }
  }
}

TEST_P(MachineTest, TransposesOfPaddedTensors) {
  for (const char* shape : {"2, 20, 7, 9", "1, 3, 40, 1", "3, 33, 2, 2"})
    Check(Substitute("input x: f32[$0]\noutput y as NC1HWC0 = f16(x)", shape));
  Check("input x: f32[30, 50]\noutput y = transpose(pad(x, [1, 2], [3, 4]))");
  Check("input x: f32[30, 50]\noutput y = transpose(pad(x, [16], [3], axes=[1]))");
}

TEST_P(MachineTest, ReductionsOfReorderedAndCroppedTensors) {
  for (const char* axes : {"0, 2, 3", "2, 3", "0", "1", "1, 3", "0, 1, 2, 3"}) {
    for (const char* shape : {"3, 20, 5, 7", "40, 32, 30, 9"}) {
      Check(Substitute(R"(input x: f32[$0] as NC1HWC0
                          input plain: f32[$0]
                          output s = reduce_sum(relu(x) * 3, axes=[$1])
                          output m = reduce_max(x + plain, axes=[$1], keep_dims=true))",
                       shape, axes));
      Check(Substitute(
          "input x: f16[$0]\noutput s = reduce_sum(transpose(x, [0, 3, 1, 2]), axes=[$1])", shape,
          axes));
    }
  }
  Check("input x: i32[2, 20, 3, 3] as NC1HWC0\noutput s = reduce_sum(100 / x, axes=[0, 2, 3])");
}

TEST_P(MachineTest, NormalisationsOfChannelsLastTensors) {
  for (const char* axes : {"0, 2, 3", "2, 3", "1", "1, 2, 3"}) {
    Check(Substitute(R"(input x: f32[5, 19, 9, 11] strides [1881, 1, 209, 19]
                        centred = x - reduce_mean(x, axes=[$0], keep_dims=true)
                        output peak = reduce_max(abs(centred), axes=[$0], keep_dims=true)
                        output y = transpose(centred / peak, [0, 2, 3, 1]))",
                     axes));
  }
}

TEST_P(MachineTest, GathersAlongEveryAxis) {
  for (const char* dtype : {"f32", "f16", "i8", "f64", "bool"}) {
    for (const int axis : {0, 1, 2}) {
      Check(Substitute("input x: $0[11, 6, 37]\ninput i: i64[3, 19]\noutput y = gather(x, i, $1)",
                       dtype, axis));
    }
  }
}

TEST_P(MachineTest, ScattersAccumulateRepeatedIndices) {
  EXPECT_EQ((Run<int32_t, int32_t>(
                 "input x: i32[3]\ninput i, u: i32[4]\noutput y = scatter_sum(x, i, u, 0)",
                 {{10, 20, 30}, {2, 0, 2, 2}, {1, 2, 3, 4}})
                 .value()),
            (Integers{12, 20, 38}));
  Check(
      "input i: i32[900]\ninput g: f16[900, 776]\nzero: f16[50, 776] = 0\noutput y = "
      "scatter_sum(zero, i, g, 0)");
  Check(
      "input x: f32[7, 20]\ninput i: i32[90]\ninput u: f32[7, 90]\nassign x = "
      "scatter_max(scatter_sum(x, i, u, 1), i, u, 1)");
}

TEST_P(MachineTest, AnIndexOutOfRangeFailsAndTouchesNothing) {
  for (const char* expression :
       {"gather(x, i, 0)", "gather(reshape(x, [2, 2]), i, 0)", "scatter_sum(x, i, i, 0)"}) {
    for (const int32_t bad :
         {-1, 4, std::numeric_limits<int32_t>::max(), std::numeric_limits<int32_t>::min()}) {
      const auto result =
          Run<int32_t, int32_t>(Substitute("input x, i: i32[4]\noutput y = $0", expression),
                                {{1, 2, 3, 4}, {0, 1, bad, 1}});
      EXPECT_EQ(result.status().message(), "index out of range") << expression << bad;
    }
  }
}

TEST_P(MachineTest, PaddingCannotMakeADivisionOrAGatherFail) {
  EXPECT_EQ((Run<int32_t, int32_t>("input x, d: i32[3]\noutput y = window(x / d, 0, -1, 5)",
                                   {{6, 8, 9}, {2, 4, 9}})
                 .value()),
            (Integers{0, 3, 2, 1, 0}));
  EXPECT_EQ(
      (Run<int32_t, int32_t>("input x, i: i32[3]\noutput y = window(gather(x, i - 5, 0), 0, 1, 4)",
                             {{6, 8, 9}, {7, 6, 5}})
           .value()),
      (Integers{8, 6, 0, 0}));
}

TEST_P(MachineTest, WindowsOfViewsAndOfEachOther) {
  Check(
      "input x: f16[5, 6, 70]\noutput y = concat(-slice(x, [35], [70], axes=[2]), slice(x, [0], "
      "[35], axes=[2]), axis=2)");
  Check(
      "input x: f32[5, 6, 7]\ninput w: f32[6, 1]\noutput y = window(reshape(x * w, [5, 42]), 0, 1, "
      "3)");
  Check(
      "input x: f32[5, 6, 7]\ninput w: f32[6, 1]\noutput y = window(reshape(x * w, [5, 42]), 1, "
      "40, 50, -1)");
  // The two starts multiply to more than 32 bits hold.
  Check("input x: i8[200000]\noutput y = window(window(x, 0, 5, 4, 70000), 0, -70000, 70004)");
  Check("input x: f32[40, 33]\nassign x = window(x, 0, 1, 40)");
}

// Some of these steps are stored, and the others are computed again at each position.
TEST_P(MachineTest, AChainOfStencils) {
  std::string text = "input x0: i32[9, 21] strides [23, 1]\ninput order: i32[9]\n";
  for (int i = 0; i < 12; ++i) {
    text += Substitute(
        "x$1 = gather(x$0, order, 0) + window(x$0, 1, -1, 21) * window(x$0, 0, 1, 9)\n", i, i + 1);
  }
  Check(text + "output x12, x7");
}

TEST_P(MachineTest, TablesLiveInTheCode) {
  EXPECT_EQ(
      (Run<int32_t, int32_t>("input i: i32[4]\nt: i32[3] = [7, -8, 9]\noutput y = gather(t, i, 0)",
                             {{2, 1, 1, 0}})
           .value()),
      (Integers{9, -8, -8, 7}));
}

}  // namespace
}  // namespace opkiln::testing
