#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/text.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/interpreter/interval.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

// For a graph with one output.
absl::Status Check(const Graph& graph, const std::vector<Tensor>& inputs,
                   const std::vector<double>& values) {
  return CheckResults(graph, inputs,
                      std::vector{TensorOf(graph.nodes[graph.outputs[0].value].type, values)});
}

absl::Status CheckScalar(std::string_view text, double x, double y) {
  const Graph graph = Parsed(text);
  return Check(graph, {TensorOf(graph.nodes[0].type, {x})}, {y});
}

TEST(CheckResults, AcceptsTheExactAndTheRoundedEvaluation) {
  for (uint64_t seed = 0; seed < 5000; ++seed) {
    const Graph graph = TinyGraph(seed);
    for (const std::vector<Tensor>& inputs : {RandomInputs(graph, seed), EdgeInputs(graph, seed)}) {
      for (const Precision precision : {Precision::kF64, Precision::kRoundEachOp}) {
        const absl::StatusOr<std::vector<Tensor>> results = Interpret(graph, inputs, precision);
        if (!results.ok()) continue;  // Divides by zero.
        ASSERT_EQ(CheckResults(graph, inputs, *results), absl::OkStatus())
            << PrintGraph(graph) << Spelt(inputs);
      }
    }
  }
}

TEST(CheckResults, CatchesASmallErrorInNearlyEveryRandomGraph) {
  int tried = 0;
  int caught = 0;
  for (uint64_t seed = 0; seed < 3000; ++seed) {
    const Graph graph = TinyGraph(seed);
    const std::vector<Tensor> inputs = RandomInputs(graph, seed);
    absl::StatusOr<std::vector<Tensor>> results = Interpret(graph, inputs);
    if (!results.ok() || results->front().type.dtype != DType::kF32) continue;
    std::vector<double> values = ValuesOf(results->front());
    if (values.empty() || !std::isfinite(values.back())) continue;
    values.back() += 1e-4 * (1 + std::abs(values.back()));
    results->front() = TensorOf(results->front().type, values);
    ++tried;
    caught += absl::IsDataLoss(CheckResults(graph, inputs, *results)) ? 1 : 0;
  }
  EXPECT_GT(tried, 500);
  EXPECT_GE(caught, 0.98 * tried);
}

TEST(CheckResults, AcceptsAProductOfAnyValues) {
  for (const char* dtype : {"f32", "f64", "bf16", "i8"}) {
    for (const char* left : {"a", "a * a - a"}) {
      const Graph graph = Parsed(absl::StrCat("input a: ", dtype, "[2, 5, 3]; input b: ", dtype,
                                              "[2, 3, 6]; output y = matmul(", left, ", b)"));
      for (uint64_t seed = 0; seed < 50; ++seed) {
        for (const auto& inputs : {RandomInputs(graph, seed), EdgeInputs(graph, seed)}) {
          for (const Precision precision : {Precision::kF64, Precision::kRoundEachOp}) {
            ASSERT_EQ(CheckResults(graph, inputs, Interpret(graph, inputs, precision).value()),
                      absl::OkStatus())
                << PrintGraph(graph) << Spelt(inputs);
          }
        }
      }
    }
  }
}

TEST(CheckResults, CatchesOneMissingTermOfALongProduct) {
  const Graph graph = Parsed("input x: f32[4096]; output y = matmul(x, x)");
  const std::vector inputs = {TensorOf(graph.nodes[0].type, std::vector(4096, 1.0))};
  EXPECT_EQ(Check(graph, inputs, {4096}), absl::OkStatus());
  EXPECT_TRUE(absl::IsDataLoss(Check(graph, inputs, {4095})));
}

TEST(CheckResults, LetsOnlyABf16ProductFlushSubnormals) {
  const auto check = [](std::string_view dtype, double y) {
    return CheckScalar(absl::StrCat("input x: ", dtype, "[1]; output y = matmul(x, ", dtype,
                                    "([1073741824]), dtype=f32)"),
                       0x1p-130, y);
  };
  EXPECT_EQ(check("bf16", 0x1p-100), absl::OkStatus());
  EXPECT_EQ(check("bf16", 0), absl::OkStatus());
  EXPECT_TRUE(absl::IsDataLoss(check("f32", 0)));
}

TEST(IntervalDomain, BlocksGiveJustWhatSingleElementsDo) {
  constexpr double kInf = std::numeric_limits<double>::infinity();
  const std::vector<double> ends = {-kInf,    -0x1p127, -3, -0x1p-149, -0.0,    0,
                                    0x1p-140, 0.1F,     1,  65520,     0x1p127, kInf};
  const Element nan = Element::Real(std::numeric_limits<double>::quiet_NaN());
  std::vector<Interval> intervals = {{nan, nan}};
  for (size_t low = 0; low < ends.size(); ++low) {
    for (size_t high = low; high < ends.size(); ++high)
      intervals.push_back({Element::Real(ends[low]), Element::Real(ends[high])});
  }
  for (const Op op : {Op::kAdd, Op::kSub, Op::kMul, Op::kDiv, Op::kCast}) {
    const ElementOp typed = {op, DType::kF32, op == Op::kCast ? DType::kF16 : DType::kF32};
    for (const Interval& a : intervals) {
      for (const Interval& b : op == Op::kCast ? std::vector<Interval>(1) : intervals) {
        Interval got;
        IntervalDomain::ApplyToAll(typed, {&a, &b, &b}, {&got, 1});
        const Interval wanted = IntervalDomain::Apply(typed, {a, b});
        ASSERT_TRUE(got.low == wanted.low && got.high == wanted.high)
            << InfoOf(op).name << " " << a.low.real() << " " << a.high.real() << " " << b.low.real()
            << " " << b.high.real();
      }
    }
  }
}

TEST(CheckResults, NamesTheWrongElement) {
  const Graph graph = Parsed("input x: i32[2, 2]; assign x = x + 1");
  const TensorType type = graph.nodes[0].type;
  EXPECT_EQ(CheckResults(graph, std::vector{TensorOf(type, {1, 2, 3, 4})},
                         std::vector{TensorOf(type, {2, 3, 5, 5})}),
            absl::DataLossError(
                "assigned input 'x': [1, 0] is 5, but should be 4 (1 of 4 elements are wrong)"));
}

TEST(CheckResults, AllowsFourUlpInElementaryFunctions) {
  constexpr std::string_view kExp = "input x: f32; output y = exp(x)";
  const double ulp = 0x1p-22;
  EXPECT_TRUE(CheckScalar(kExp, 1, std::exp(1) + 4 * ulp).ok());
  EXPECT_FALSE(CheckScalar(kExp, 1, std::exp(1) + 8 * ulp).ok());
  EXPECT_FALSE(CheckScalar(kExp, 1, NAN).ok());
  EXPECT_FALSE(CheckScalar(kExp, NAN, 1).ok());
  EXPECT_FALSE(CheckScalar(kExp, -100, 0).ok());
}

TEST(CheckResults, AllowsFusedMultiplyAdd) {
  constexpr std::string_view kText = "input x: f32; output y = x * x - 1";
  const float x = 1.0001F;
  ASSERT_NE(std::fma(x, x, -1.0F), x * x - 1);
  EXPECT_TRUE(CheckScalar(kText, x, std::fma(x, x, -1.0F)).ok());
  EXPECT_TRUE(CheckScalar(kText, x, x * x - 1).ok());
  EXPECT_FALSE(CheckScalar(kText, x, x * x - 1 + 3e-7).ok());
}

TEST(CheckResults, AllowsEitherSideOfANearTieOnly) {
  constexpr std::string_view kText = "input x: f32; output y = i32(exp(log(x)) >= 3) * 5";
  EXPECT_TRUE(CheckScalar(kText, 3, 0).ok());
  EXPECT_TRUE(CheckScalar(kText, 3, 5).ok());
  EXPECT_FALSE(CheckScalar(kText, 3.0001, 0).ok());
}

TEST(CheckResults, DemandsTheRightRoundingToHalf) {
  constexpr std::string_view kText = "input x: f16; output y = x + 1 + 1";
  EXPECT_TRUE(CheckScalar(kText, 2048, 2050).ok());
  EXPECT_FALSE(CheckScalar(kText, 2048, 2048).ok());
}

TEST(CheckResults, AllowsBlockedSumsButNoDroppedTail) {
  const Graph graph = Parsed("input x: f32[4099]; output y = reduce_sum(x * x)");
  for (uint64_t seed = 0; seed < 20; ++seed) {
    std::vector<double> x = ValuesOf(RandomInputs(graph, seed)[0]);
    x.back() = 0.2F;
    const auto sum_in_lanes = [&](size_t count) {
      std::array<float, 16> lanes = {};
      for (size_t i = 0; i < count; ++i) lanes[i % 16] = std::fmaf(x[i], x[i], lanes[i % 16]);
      return std::accumulate(lanes.begin(), lanes.end(), 0.0F);
    };
    const std::vector inputs = {TensorOf(graph.nodes[0].type, x)};
    EXPECT_TRUE(Check(graph, inputs, {sum_in_lanes(x.size())}).ok());
    EXPECT_FALSE(Check(graph, inputs, {sum_in_lanes(x.size() - 1)}).ok());
  }
}

}  // namespace
}  // namespace opkiln::testing
