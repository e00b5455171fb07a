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

double UlpsOff(const ElementaryFunction& function, float x, float y) {
  return UlpError(y, function.for_f32(x));
}

double UlpsOff(const ElementaryFunction& function, double x, double y) {
  return UlpError(y, function.for_f64(x));
}

template <typename T>
std::string Applying(const ElementaryFunction& function, const std::vector<T>& x) {
  return absl::Substitute("input x: f$0[$1]\noutput y = $2(x)", 8 * sizeof(T), x.size(),
                          function.name);
}

TEST_P(MachineTest, ElementaryFunctionsAreWithinFourUlps) {
  for (const ElementaryFunction& function : ElementaryFunctions()) {
    const WorstError f32 = Sweep<float>(GetParam(), function, 4099);
    EXPECT_LE(f32.ulps, kMaxUlps) << function.name << " of " << f32.argument;
    if (!GetParam().has_f64) continue;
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
  ForEachFloat([]<typename T>(T, const char* dtype) {
    const std::vector<T> x = SpecialValues<T>();
    for (const ElementaryFunction& function : ElementaryFunctions()) {
      const std::vector<T> y = Run<T, T>(Applying(function, x), {x}).value();
      for (size_t i = 0; i < x.size(); ++i)
        EXPECT_LE(UlpsOff(function, x[i], y[i]), kMaxUlps)
            << function.name << " " << dtype << " " << x[i];
    }
  });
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
  ASSERT_TRUE(std::ranges::any_of(NearestToQuadrants<double>(),
                                  [](double x) { return std::abs(std::cos(x)) < 0x1p-60; }));
  ForEachFloat([]<typename T>(T, const char* dtype) {
    const std::vector<T> x = NearestToQuadrants<T>();
    for (const ElementaryFunction& function : ElementaryFunctions()) {
      const std::string_view name = function.name;
      if (name != "sin" && name != "cos" && name != "tan") continue;
      const std::vector<T> y = Run<T, T>(Applying(function, x), {x}).value();
      for (size_t i = 0; i < x.size(); ++i)
        ASSERT_LE(UlpsOff(function, x[i], y[i]), kMaxUlps) << name << " " << dtype << " " << x[i];
    }
  });
}

TEST_P(MachineTest, RoundingIsExactAndKeepsTheSignOfZero) {
  ForEachFloat([]<typename T>(T, const char* dtype) {
    const std::vector<T> x = SpecialValues<T>();
    for (const ElementaryFunction& function :
         {ElementaryFunction{"floor", ::floor, ::floorl},
          ElementaryFunction{"ceil", ::ceil, ::ceill},
          ElementaryFunction{"trunc", ::trunc, ::truncl},
          ElementaryFunction{"round_even", ::nearbyint, ::nearbyintl}}) {
      const std::vector<T> y = Run<T, T>(Applying(function, x), {x}).value();
      for (size_t i = 0; i < x.size(); ++i)
        EXPECT_EQ(UlpsOff(function, x[i], y[i]), 0) << function.name << " " << dtype << " " << x[i];
    }
  });
}

TEST_P(MachineTest, SignBitTellsTheZerosApart) {
  constexpr std::string_view kText = "input x: $0[6]\noutput y = signbit(x)";
  const std::vector<uint8_t> expected = {0, 1, 0, 1, 0, 1};
  ForEachFloat([&]<typename T>(T, const char* dtype) {
    EXPECT_EQ(
        (Run<uint8_t, T>(absl::Substitute(kText, dtype), {{0, -0.0, 2, -2, INFINITY, -INFINITY}})
             .value()),
        expected);
  });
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
  ForEachFloat([]<typename T>(T, const char* dtype) {
    const std::vector<std::vector<T>> arguments = PowArguments<T>();
    const std::string text = absl::Substitute("input x, y: $0[20000]\noutput z = pow(x, y)", dtype);
    const std::vector<T> z = Run<T, T>(text, arguments).value();
    for (size_t i = 0; i < z.size(); ++i) {
      ASSERT_LE(UlpError(z[i], powl(arguments[0][i], arguments[1][i])), kMaxUlps)
          << dtype << " " << arguments[0][i] << "^" << arguments[1][i];
    }
  });
}

}  // namespace
}  // namespace opkiln::testing
