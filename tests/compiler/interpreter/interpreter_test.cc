#include "compiler/interpreter/interpreter.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/str_cat.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

TEST(Interpret, Elements) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases = {
      {"i8(127) + 1", "-128"},
      {"u8(0) - 1", "255"},
      {"i16(300) * 300", "24464"},
      {"abs(i32(-2147483648))", "-2147483648"},
      {"abs(u8(200))", "200"},
      {"i32(-7) / 2", "-3"},
      {"i64(-9223372036854775808) / -1", "-9223372036854775808"},
      {"u64(18446744073709551615) / 2", "9223372036854775807"},
      {"u64(18446744073709551615) > 1", "true"},
      {"u8(1) / 0", "node 'y' (div): integer division by zero"},
      {"u16(i8(-1))", "65535"},
      {"bool(i16(256))", "true"},
      {"maximum(f32(nan), 1)", "nan"},
      {"minimum(1, f32(nan))", "nan"},
      {"maximum(f32(0), -0)", "-0"},
      {"minimum(f32(-0), 0)", "0"},
      {"f32(nan) != nan", "true"},
      {"f32(nan) >= 0", "false"},
      {"f32(-0) == 0", "true"},
      {"f32(2) <= 2", "true"},
      {"is_inf(f32(-inf))", "true"},
      {"is_nan(log(f32(-1)))", "true"},
      {"logical_or(logical_and(bool(1), false), logical_not(bool(1)))", "false"},
      {"pow(f32(-2), 3)", "-8"},
      {"acos(f32(-1))", "3.1415927"},
      {"exp(f32(1))", "2.7182817"},
      {"tanh(f32(0.5))", "0.46211717"},
      {"f16(2048) + 1 + 1", "2050"},
      {"f16(f16(2048) + 1) + 1", "2048"},
      {"f32(f16(2048) + 1)", "2049"},
  };
  for (const auto& [expression, value] : cases) {
    EXPECT_EQ(Evaluated(Parsed(absl::StrCat("output y = ", expression))), value) << expression;
  }
}

TEST(Interpret, ViewsAndReductions) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases = {
      {"transpose(x)", "1 4 2 5 3 6"},
      {"reshape(transpose(x), [2, 3]) - x", "0 2 -1 1 -2 0"},
      {"broadcast(reduce_min(x, 1, true), [2, 2, 2])", "1 1 4 4 1 1 4 4"},
      {"x - reduce_max(x, 0)", "-3 -3 -3 0 0 0"},
      {"reduce_sum(reshape(x, [1, 3, 2]), [0, 2])", "3 7 11"},
      {"reduce_prod(i8(x))", "-48"},
      {"reduce_mean(f32(x), 1)", "2 5"},
      {"select(x > 3, x, 0)", "0 0 0 4 5 6"},
      {"reduce_min(broadcast(x, [0, 2, 3]), [0, 2])", "2147483647 2147483647"},
  };
  for (const auto& [expression, value] : cases) {
    const Graph graph = Parsed(absl::StrCat("input x: i32[2, 3]; output y = ", expression));
    EXPECT_EQ(Evaluated(graph, {{1, 2, 3, 4, 5, 6}}), value) << expression;
  }
}

TEST(Interpret, PrecisionDecidesWhereFloatsRound) {
  const Graph graph = Parsed("input x: f32; output y = x + 1 - x");
  EXPECT_EQ(Evaluated(graph, {{1e9}}, Precision::kF64), "1");
  EXPECT_EQ(Evaluated(graph, {{1e9}}, Precision::kRoundEachOp), "0");
}

TEST(Interpret, AnyNonZeroByteIsTrue) {
  const std::vector<Tensor> inputs = {{{DType::kBool, {}}, {std::byte{2}}}};
  EXPECT_EQ(Spelt(Interpret(Parsed("input x: bool; output y = i32(x)"), inputs).value()), "1");
}

TEST(Interpret, RefusesWrongInputs) {
  const Graph graph = Parsed("input x: f32[2]; output x");
  EXPECT_EQ(Evaluated(graph), "the graph has 1 inputs, not 0");
  EXPECT_EQ(Evaluated(graph, {{1}}), "input 0 must be f32[2] in 8 bytes, not f32[2] in 4");
}

TEST(RandomInputs, ArePositiveOnlyWhereADomainNeedsIt) {
  const Graph graph = Parsed(
      "input a, b, c: f32[500]; input m, n: i32[500]\n"
      "output y = a / sqrt(b + c * c), q = m / n");
  std::string signs;
  for (const Tensor& input : RandomInputs(graph, 1)) {
    signs += std::ranges::min(ValuesOf(input)) > 0 ? '+' : '-';
  }
  EXPECT_EQ(signs, "-+--+");
  EXPECT_EQ(RandomInputs(graph, 1), RandomInputs(graph, 1));
  EXPECT_NE(RandomInputs(graph, 1), RandomInputs(graph, 2));
}

TEST(RandomInputs, FillALargeTensorToItsEnd) {
  const std::vector<double> x =
      ValuesOf(RandomInputs(Parsed("input x: f32[600001]; output x"), 1)[0]);
  EXPECT_EQ(std::ranges::count(x, 0), 0);
  EXPECT_GT(std::set(x.end() - 1000, x.end()).size(), 900);
}

}  // namespace
}  // namespace opkiln::testing
