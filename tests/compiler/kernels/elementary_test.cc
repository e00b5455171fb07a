#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>
#include <utility>

#include "absl/strings/substitute.h"
#include "tests/compiler/harness/ulp.h"
#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

constexpr double kMaxUlps = 4;

TEST_P(MachineTest, ElementaryFunctionsAreWithinFourUlps) {
  for (const ElementaryFunction& function : ElementaryFunctions()) {
    const WorstError f32 = Sweep<float>(GetParam(), function, 4099);
    EXPECT_LE(f32.ulps, kMaxUlps) << function.name << " of " << f32.argument;
    const WorstError f64 = Sweep<double>(GetParam(), function, 17592186044423);
    EXPECT_LE(f64.ulps, kMaxUlps) << function.name << " of " << f64.argument;
  }
}

template <typename T>
std::vector<T> SpecialValues() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values = {0,
                           Limits::denorm_min(),
                           Limits::min(),
                           0.5,
                           1,
                           2,
                           2.5,
                           3,
                           T{88.72},
                           T{103.9},
                           T{127.99},
                           128,
                           149,
                           T{1023.99},
                           1024,
                           1074,
                           1 - Limits::epsilon() / 2,
                           Limits::epsilon() / 2,
                           T{709.78},
                           T{745.1},
                           16777215,
                           Limits::max(),
                           Limits::infinity(),
                           Limits::quiet_NaN()};
  for (const T value : std::vector(values)) values.push_back(-value);
  return values;
}

TEST_P(MachineTest, ElementaryFunctionsAtSpecialValues) {
  for (const ElementaryFunction& function : ElementaryFunctions()) {
    constexpr std::string_view kText = "input x: $0[48]\noutput y = $1(x)";
    const std::vector<float> f32 = SpecialValues<float>();
    const std::vector<double> f64 = SpecialValues<double>();
    const auto of_f32 =
        Run<float, float>(absl::Substitute(kText, "f32", function.name), {f32}).value();
    const auto of_f64 =
        Run<double, double>(absl::Substitute(kText, "f64", function.name), {f64}).value();
    for (size_t i = 0; i < f32.size(); ++i) {
      EXPECT_LE(UlpError(of_f32[i], function.for_f32(f32[i])), kMaxUlps)
          << function.name << " " << f32[i];
      EXPECT_LE(UlpError(of_f64[i], function.for_f64(f64[i])), kMaxUlps)
          << function.name << " " << f64[i];
    }
  }
}

// For each power of two, the multiple of it that lies nearest to a multiple of pi/2. That is the
// last denominator of a continued fraction that fits a significand.
template <typename T>
std::vector<T> NearestToQuadrants() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> arguments;
  for (int exponent = 1 - Limits::digits; exponent <= Limits::max_exponent - Limits::digits;
       ++exponent) {
    const auto distance = [&](long double multiple) {
      const long double x = std::ldexp(multiple, exponent);
      return multiple == 0 ? std::numbers::pi_v<long double> / 2
                           : std::asin(std::min(std::abs(std::sin(x)), std::abs(std::cos(x))));
    };
    long double best = 0;
    long double next = 1;
    while (next < std::ldexp(1, Limits::digits)) {
      const long double previous = std::exchange(best, next);
      next = previous + std::floor(distance(previous) / distance(best)) * best;
    }
    arguments.push_back(static_cast<T>(std::ldexp(best, exponent)));
  }
  return arguments;
}

TEST_P(MachineTest, TrigonometryKeepsItsPrecisionNearZerosAndPoles) {
  constexpr std::string_view kText = "input x: $0[$1]\noutput y = $2(x)";
  const std::vector<float> f32 = NearestToQuadrants<float>();
  const std::vector<double> f64 = NearestToQuadrants<double>();
  ASSERT_TRUE(std::ranges::any_of(f64, [](double x) { return std::abs(std::cos(x)) < 0x1p-60; }));
  for (const ElementaryFunction& function : ElementaryFunctions()) {
    const std::string_view name = function.name;
    if (name != "sin" && name != "cos" && name != "tan") continue;
    const auto of_f32 =
        Run<float, float>(absl::Substitute(kText, "f32", f32.size(), name), {f32}).value();
    const auto of_f64 =
        Run<double, double>(absl::Substitute(kText, "f64", f64.size(), name), {f64}).value();
    for (size_t i = 0; i < f32.size(); ++i) {
      ASSERT_LE(UlpError(of_f32[i], function.for_f32(f32[i])), kMaxUlps) << name << " " << f32[i];
    }
    for (size_t i = 0; i < f64.size(); ++i) {
      ASSERT_LE(UlpError(of_f64[i], function.for_f64(f64[i])), kMaxUlps) << name << " " << f64[i];
    }
  }
}

TEST_P(MachineTest, RoundingIsExactAndKeepsTheSignOfZero) {
  constexpr std::string_view kText = "input x: $0[48]\noutput y = $1(x)";
  const std::vector<float> f32 = SpecialValues<float>();
  const std::vector<double> f64 = SpecialValues<double>();
  for (const ElementaryFunction& function :
       {ElementaryFunction{"floor", ::floor, ::floorl}, ElementaryFunction{"ceil", ::ceil, ::ceill},
        ElementaryFunction{"trunc", ::trunc, ::truncl},
        ElementaryFunction{"round_even", ::nearbyint, ::nearbyintl}}) {
    const auto of_f32 =
        Run<float, float>(absl::Substitute(kText, "f32", function.name), {f32}).value();
    const auto of_f64 =
        Run<double, double>(absl::Substitute(kText, "f64", function.name), {f64}).value();
    for (size_t i = 0; i < f32.size(); ++i) {
      EXPECT_EQ(UlpError(of_f32[i], function.for_f32(f32[i])), 0) << function.name << " " << f32[i];
      EXPECT_EQ(UlpError(of_f64[i], function.for_f64(f64[i])), 0) << function.name << " " << f64[i];
    }
  }
}

TEST_P(MachineTest, SignBitTellsTheZerosApart) {
  constexpr std::string_view kText = "input x: $0[6]\noutput y = signbit(x)";
  const std::vector<uint8_t> expected = {0, 1, 0, 1, 0, 1};
  EXPECT_EQ(
      (Run<uint8_t, float>(absl::Substitute(kText, "f32"), {{0, -0.0, 2, -2, INFINITY, -INFINITY}})
           .value()),
      expected);
  EXPECT_EQ(
      (Run<uint8_t, double>(absl::Substitute(kText, "f64"), {{0, -0.0, 2, -2, INFINITY, -INFINITY}})
           .value()),
      expected);
  EXPECT_EQ((Run<uint8_t, uint16_t>(absl::Substitute(kText, "f16"),
                                    {{0, 0x8000, 1, 0x8001, 0x7c00, 0xfc00}})
                 .value()),
            expected);
}

// All pairs of special values, then random ones whose results span the type's range.
template <typename T>
std::vector<std::vector<T>> PowArguments() {
  std::vector<std::vector<T>> arguments(2);
  for (const T x : SpecialValues<T>()) {
    for (const T y : SpecialValues<T>()) {
      arguments[0].push_back(x);
      arguments[1].push_back(y);
    }
  }
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> unit(-1, 1);
  while (arguments[0].size() < 20000) {
    const double log_x = unit(random) * (arguments[0].size() % 2 == 0 ? 1 : 60);
    arguments[0].push_back(static_cast<T>(std::exp2(log_x)));
    arguments[1].push_back(
        static_cast<T>(unit(random) * std::numeric_limits<T>::max_exponent / log_x));
  }
  return arguments;
}

TEST_P(MachineTest, PowFollowsC) {
  constexpr std::string_view kText = "input x, y: $0[20000]\noutput z = pow(x, y)";
  const auto f32 = PowArguments<float>();
  const auto f64 = PowArguments<double>();
  const auto of_f32 = Run<float, float>(absl::Substitute(kText, "f32"), f32).value();
  const auto of_f64 = Run<double, double>(absl::Substitute(kText, "f64"), f64).value();
  for (size_t i = 0; i < of_f32.size(); ++i) {
    ASSERT_LE(UlpError(of_f32[i], powl(f32[0][i], f32[1][i])), kMaxUlps)
        << f32[0][i] << "^" << f32[1][i];
    ASSERT_LE(UlpError(of_f64[i], powl(f64[0][i], f64[1][i])), kMaxUlps)
        << f64[0][i] << "^" << f64[1][i];
  }
}

}  // namespace
}  // namespace opkiln::testing
