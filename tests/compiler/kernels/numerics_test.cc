// Values that random inputs do not reach, against results stated here.

#include <bit>
#include <cmath>
#include <limits>

#include "absl/strings/substitute.h"
#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

using absl::Substitute;

constexpr float kInf = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

TEST_P(MachineTest, ExtremesPropagateNanFromAnyPosition) {
  constexpr int kLength = 77;
  std::vector<float> diagonal(size_t{kLength} * kLength, 1);
  for (size_t i = 0; i < kLength; ++i) diagonal[i * kLength + i] = kNan;
  for (const char* expression :
       {"reduce_max(x, axes=[0])", "reduce_max(x, axes=[1])", "reduce_min(x, axes=[1])",
        "reduce_sum(maximum(x, 2), axes=[1])", "reduce_sum(minimum(0, x), axes=[1])"}) {
    const auto result =
        Run<float, float>(Substitute("input x: f32[77, 77]\noutput y = $0", expression), {diagonal})
            .value();
    for (const float value : result) EXPECT_TRUE(std::isnan(value)) << expression;
  }
}

TEST_P(MachineTest, ZerosKeepTheirSigns) {
  for (const char* expression :
       {"tanh(x)", "sqrt(x)", "x * 2", "x - 0", "reduce_sum(x)", "f32(f16(x))", "f32(bf16(x))"}) {
    const auto result = Run<float, float>(Substitute("input x: f32[3]\noutput y = $0", expression),
                                          {{-0.0F, -0.0F, -0.0F}})
                            .value();
    EXPECT_EQ(std::bit_cast<uint32_t>(result[0]), 0x80000000) << expression;
  }
}

TEST_P(MachineTest, FloatsSaturateIntoIntegers) {
  const std::vector<float> x = {kNan, kInf, -kInf, 3e9F, -3e9F, 127.9F, -128.9F, -0.9F};
  constexpr int32_t kMax = std::numeric_limits<int32_t>::max();
  EXPECT_EQ((Run<int32_t, float>("input x: f32[8]\noutput y = i32(x)", {x}).value()),
            (std::vector<int32_t>{0, kMax, -kMax - 1, kMax, -kMax - 1, 127, -128, 0}));
  EXPECT_EQ((Run<uint8_t, float>("input x: f32[8]\noutput y = u8(x)", {x}).value()),
            (std::vector<uint8_t>{0, 255, 0, 255, 0, 127, 0, 0}));
}

TEST_P(MachineTest, IntegersRoundOnceToBf16) {
  // A tie, and either side of it by less than f32 can hold.
  for (const int shift : {20, 22, 23, 30, 31, 44, 45, 54}) {
    const int64_t tie = int64_t{257} << shift;
    const auto even = static_cast<uint16_t>((127 + 8 + shift) << 7);
    EXPECT_EQ((Run<uint16_t, int64_t>("input x: i64[5]\noutput y = bf16(x)",
                                      {{tie - 1, tie, tie + 1, -tie, -tie - 1}})
                   .value()),
              (std::vector<uint16_t>{even, even, uint16_t(even + 1), uint16_t(even + 0x8000),
                                     uint16_t(even + 0x8001)}))
        << shift;
  }
}

TEST_P(MachineTest, DoublesRoundOnceToHalves) {
  if (!GetParam().has_f64) return Check("input x: f64[6]\noutput y = f16(x)");
  // The third of each is above a tie by less than f32 can hold.
  const std::vector<double> f16 = {1 + 0x1p-11, 1 + 0x3p-11, 1 + 0x1p-11 + 0x1p-40,
                                   65520,       0x1p-25,     1e300};
  EXPECT_EQ((Run<uint16_t, double>("input x: f64[6]\noutput y = f16(x)", {f16}).value()),
            (std::vector<uint16_t>{0x3c00, 0x3c02, 0x3c01, 0x7c00, 0, 0x7c00}));
  const std::vector<double> bf16 = {1 + 0x1p-8, 1 + 0x3p-8, 1 + 0x1p-8 + 0x1p-40};
  EXPECT_EQ((Run<uint16_t, double>("input x: f64[3]\noutput y = bf16(x)", {bf16}).value()),
            (std::vector<uint16_t>{0x3f80, 0x3f82, 0x3f81}));
}

TEST_P(MachineTest, CastsToHalvesRoundAndKeepNan) {
  EXPECT_EQ(
      (Run<float, float>("input x: f32[1]\noutput y = f32(f16(x))", {{1 + 0x1p-12F}}).value()),
      std::vector<float>{1});
  EXPECT_EQ((Run<uint8_t, uint32_t>("input x: f32[2]\noutput y = is_nan(bf16(x))",
                                    {{0x7fffffff, 0x7f800001}})
                 .value()),
            (std::vector<uint8_t>{1, 1}));
}

TEST_P(MachineTest, AnyNonZeroByteIsTrue) {
  EXPECT_EQ((Run<uint8_t, uint8_t>("input x: bool[4]\noutput y = logical_not(x)", {{0, 1, 2, 128}})
                 .value()),
            (std::vector<uint8_t>{1, 0, 0, 0}));
}

TEST_P(MachineTest, IntegerDivisionFailsOnZeroAndNeverTraps) {
  constexpr std::string_view kDivide = "input a, b: i32[3]\noutput y = a / b";
  constexpr int32_t kMin = std::numeric_limits<int32_t>::min();
  EXPECT_EQ((Run<int32_t, int32_t>(kDivide, {{kMin, -7, 7}, {-1, 2, -1}}).value()),
            (std::vector<int32_t>{kMin, -3, -7}));
  const absl::Status status = Run<int32_t, int32_t>(kDivide, {{1, 2, 3}, {1, 1, 0}}).status();
  EXPECT_NE(status.message().find("by zero"), std::string_view::npos) << status;
}

// An FMA would keep the product's last bit, 2^-24, and take a third off the quotient.
TEST_P(MachineTest, DivisorsRoundAtEachStep) {
  const auto y = Run<float, float>("input a, b: f32[1]\noutput y = 1 / ((a * a - b) * 2)",
                                   {{1 + 0x1p-12F}, {1 + 0x1p-11F - 0x1p-23F}})
                     .value();
  EXPECT_EQ(y, std::vector<float>{0x1p22F});
}

// A running f32 sum of these is off by about 1%.
TEST_P(MachineTest, LongSumsStayAccurate) {
  const std::vector<float> tenths(size_t{1} << 22, 0.1F);
  for (const char* reduction : {"f32[4194304]\noutput y = reduce_sum(x)",
                                "f32[16, 262144]\noutput y = reduce_sum(x, axes=[1])",
                                "f32[1048576, 4]\noutput y = reduce_sum(x, axes=[0])",
                                "f32[32768, 128]\noutput y = reduce_sum(x, axes=[0])"}) {
    const auto sums = Run<float, float>(Substitute("input x: $0", reduction), {tenths}).value();
    const double exact =
        double{0.1F} * static_cast<double>(tenths.size()) / static_cast<double>(sums.size());
    for (const float sum : sums) EXPECT_NEAR(sum / exact, 1, 4e-6) << reduction;
  }
}

TEST_P(MachineTest, AVarianceIsRightWhereverItFitsItsDType) {
  const auto variance = [](const std::vector<float>& x) {
    const std::string text =
        Substitute("input x: f32[$0]\noutput y = var(x, correction=0)", x.size());
    return Run<float, float>(text, {x}).value().front();
  };
  std::vector<float> outlier(1000);
  outlier[7] = 1e20F;
  EXPECT_NEAR(variance(outlier) / 9.99e36F, 1, 1e-5);
  std::vector<float> tiny(1 << 16, 1e-18F);
  std::fill_n(tiny.begin(), tiny.size() / 2, -1e-18F);
  EXPECT_NEAR(variance(tiny) / 1e-36F, 1, 1e-5);
  EXPECT_EQ(variance({3e38F, 3e38F}), 0);
}

TEST_P(MachineTest, SoftmaxOfAScaledRowCannotOverflow) {
  const auto y =
      Run<float, float>("input x: f32[1, 3]\noutput y = softmax(x * 0.3)", {{3e37F, 1e37F, -kInf}})
          .value();
  EXPECT_EQ(y, (std::vector<float>{1, 0, 0}));
}

}  // namespace
}  // namespace opkiln::testing
