#include <algorithm>
#include <cstdint>
#include <functional>
#include <random>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "compiler/graph/canonical.h"
#include "compiler/graph/dimensions.h"
#include "compiler/graph/extent_arithmetic.h"
#include "compiler/graph/extent_parser.h"
#include "compiler/graph/text.h"
#include "gtest/gtest.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

TEST(ExtentTest, EqualFormulasHaveOneSpelling) {
  for (const auto& [text, normal] : std::initializer_list<std::pair<const char*, const char*>>{
           {"n + 1 - 1", "n"},
           {"1 + b + a", "a+b+1"},
           {"2*n + 2", "2*(n+1)"},
           {"a*n - a", "(n-1)*a"},
           {"-n + 10", "10-n"},
           {"n - n", "0"},
           {"(4*n + 2) // 2", "2*n+1"},
           {"(n - 3) // 2 + 1", "(n+1)//2-1"},
           {"n // 2 // 2", "n//4"},
           {"(2*n + 1) // 4", "n//2"},
           {"-7 // 2", "-4"},
           {"min(n, n + 1)", "n"},
           {"min(b, a)", "min(b,a)"},
           {"min(a, b)", "min(b,a)"},
           {"max(n - 1, 0)", "n-min(n,1)"},
           {"n - min(1, n)", "n-min(n,1)"},
       }) {
    EXPECT_EQ(ParseExtent(text).value().ToString(), normal) << text;
  }
}

struct RandomFormula {
  std::string text;
  std::function<int64_t(const DimensionValues&)> value;
};

RandomFormula AnyFormula(std::mt19937_64& random, int depth) {
  if (depth == 0) {
    const std::string name(1, "abc"[random() % 3]);
    const auto number = static_cast<int64_t>(random() % 7);
    if (random() % 3 == 0) return {absl::StrCat(number), [=](auto&) { return number; }};
    return {name, [=](const DimensionValues& values) { return values.at(name); }};
  }
  const RandomFormula a = AnyFormula(random, depth - 1);
  const RandomFormula b = AnyFormula(random, static_cast<int>(random() % depth));
  const auto joined = [&](const char* open, const char* between, auto combine) {
    return RandomFormula{absl::StrCat(open, a.text, between, b.text, ")"),
                         [=](auto& values) { return combine(a.value(values), b.value(values)); }};
  };
  const auto divisor = static_cast<int64_t>(random() % 5 + 1);
  switch (random() % 6) {
    case 0:
      return joined("(", "+", std::plus());
    case 1:
      return joined("(", "-", std::minus());
    case 2:
      return joined("(", "*", std::multiplies());
    case 3:
      return joined("min(", ",", [](int64_t x, int64_t y) { return std::min(x, y); });
    case 4:
      return joined("max(", ",", [](int64_t x, int64_t y) { return std::max(x, y); });
    default:
      return {absl::StrCat("(", a.text, "//", divisor, ")"), [=](auto& values) {
                const int64_t x = a.value(values);
                return x / divisor - (x % divisor < 0 ? 1 : 0);
              }};
  }
}

TEST(ExtentTest, TheNormalFormKeepsTheValueAndReadsBackAsItself) {
  std::mt19937_64 random(1);  // NOLINT(cert-msc51-cpp)
  for (int i = 0; i < 3000; ++i) {
    const RandomFormula formula = AnyFormula(random, 1 + i % 3);
    const absl::StatusOr<Extent> extent = ParseExtent(formula.text);
    ASSERT_TRUE(extent.ok()) << formula.text << ": " << extent.status();
    ASSERT_EQ(ParseExtent(extent->ToString()).value(), *extent) << formula.text;
    for (int trial = 0; trial < 5; ++trial) {
      DimensionValues values;
      for (const char* name : {"a", "b", "c"}) values[name] = static_cast<int64_t>(random() % 12);
      ASSERT_EQ(ValueAt(*extent, values), formula.value(values)) << formula.text;
    }
  }
}

TEST(ExtentTest, AKeyIgnoresHowFormulasAreWritten) {
  const std::string key = Canonical(
      "input p: f32[m]; input q: f32[n]; output y = narrow(concat(p, q), 0, 1, n + m - 1), z = "
      "iota([max(m, n) // 2])");
  EXPECT_EQ(
      key,
      Canonical("input s: f32[a]; input r: f32[z]\n"
                "output y = slice(concat(r, s), 1, 9999999999999), w = iota([max(a, z) // 2])"));
  EXPECT_EQ(Canonicalize(ParseExpandedGraph(key).value()).bytes, key);
}

TEST(ExtentTest, AFormulaPastTheLimitsIsRefused) {
  std::string sum = "a0";
  for (int i = 1; i < 200; ++i) absl::StrAppend(&sum, "+a", i);
  std::string product = "1";
  for (int i = 0; i < 15; ++i) absl::StrAppend(&product, "*(a", i, "+b", i, ")");
  for (const auto& [text, message] : std::initializer_list<std::pair<std::string, const char*>>{
           {sum, "128 names and numbers"},
           {product + "+1", "128 names and numbers"},
           {std::string(100, '(') + "n", "nesting"},
           {"n // 0", "positive number"},
           {"(n - 1) // b", "neither may have a difference"},
           {"n / 2", "round down with '//'"},
           {"n +", "neither a whole number"},
       }) {
    const absl::Status status = ParseExtent(text).status();
    EXPECT_TRUE(absl::StrContains(status.message(), message)) << status;
  }
}

}  // namespace
}  // namespace opkiln::testing
