// Matrix products, as every back end must compute them.

#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

TEST_P(MachineTest, AProductHasTheValuesWorkedOutByHand) {
  EXPECT_EQ((Run<float, float>("input a: f32[2, 3]; input b: f32[3, 2]; output y = matmul(a, b)",
                               {{1, 2, 3, 4, 5, 6}, {7, 8, 9, 10, 11, 12}})
                 .value()),
            (std::vector<float>{58, 64, 139, 154}));
  EXPECT_EQ((Run<int32_t, uint8_t>("input a: u8[1, 2]; input b: i8[2, 2]; output y = matmul(a, b)",
                                   {{255, 255}, {128, 127, 128, 127}})
                 .value()),
            (std::vector<int32_t>{-65280, 64770}));
}

TEST_P(MachineTest, AProductKeepsInfinitiesAndNansToTheirRows) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const std::vector<float> y =
      Run<float, float>("input a: f32[3, 3]; input b: f32[3, 2]; output y = matmul(a, b)",
                        {{kInfinity, 1, 1, 1, 1, 1, 1, std::nanf(""), 1}, {2, 0, 1, 1, 1, 1}})
          .value();
  EXPECT_EQ(y[0], kInfinity);
  EXPECT_TRUE(std::isnan(y[1]) && std::isnan(y[4]) && std::isnan(y[5]));
  EXPECT_EQ(y[2], 4);
  EXPECT_EQ(y[3], 2);
}

TEST_P(MachineTest, ProductsOfEachTypeAndOrientation) {
  for (const char* dtype : {"f32", "f64", "f16", "bf16", "i8", "u8"}) {
    Check(absl::Substitute(R"(input a: $0[19, 35]; input at: $0[35, 19]
                              input b: $0[35, 21]; input bt: $0[21, 35]
                              output y = matmul(a, b)
                              output z = matmul(at, bt, transpose_a=true, transpose_b=true))",
                           dtype));
  }
}

TEST_P(MachineTest, ProductsOfVectorsBatchesAndNothing) {
  for (const auto& [a, b] : {std::pair("[70]", "[70]"),
                             {"[9]", "[3, 9, 5]"},
                             {"[3, 40, 9]", "[9]"},
                             {"[2, 1, 5, 7]", "[3, 7, 6]"},
                             {"[2, 3, 7]", "[7, 6]"},
                             {"[5, 1]", "[1, 6]"},
                             {"[5, 0]", "[0, 6]"},
                             {"[0, 5]", "[5, 6]"},
                             {"[0, 2, 5]", "[0, 5, 6]"}}) {
    Check(absl::StrCat("input a: f32", a, "; input b: f32", b, "; output y = matmul(a, b)"));
  }
}

TEST_P(MachineTest, ProductsWithTheirNeighbours) {
  Check(R"(input x: f16[18, 24]; input w: i8[20, 24]; input scale: f16[20, 1]; input bias: f16[20]
           input residual: f16[18, 20]; input seed: u64
           output z = matmul(x, cast(w, f16) * scale, transpose_b=true) + bias
           output keep = random_uniform(seed, [18, 20]) < 0.9
           output y = select(keep, gelu(z), 0) + residual)");
  Check(R"(input q, k, v: f32[2, 17, 3, 8]
           p = softmax(matmul(transpose(q, [0, 2, 1, 3]), transpose(k, [0, 2, 3, 1])))
           output y = transpose(matmul(p, transpose(v, [0, 2, 1, 3])), [0, 2, 1, 3]))");
  Check(R"(input w: f32[20, 20]; input g, x: f32[9, 20]
           assign w = w - 0.1 * matmul(g, x, transpose_a=true))");
  Check("input w: f32[20, 20]; assign w = matmul(w, w)");
}

TEST_P(MachineTest, ProductsOfDynamicShapes) {
  const std::vector<std::pair<int64_t, int64_t>> sizes = {{0, 3}, {3, 0}, {1, 1}, {19, 37}};
  CheckAt("input x: f32[b, n]; input w: f32[5, n]; output y = matmul(x, w, transpose_b=true)",
          sizes);
  CheckAt("input x: f32[b, n, 6]; output y = matmul(x, x, transpose_b=true)", sizes);
}

}  // namespace
}  // namespace opkiln::testing
