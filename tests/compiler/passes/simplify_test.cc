#include "compiler/passes/simplify.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/text.h"
#include "compiler/graph/verify.h"
#include "compiler/passes/decompose.h"
#include "compiler/passes/simplify_rules.h"
#include "compiler/passes/widen.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

Graph WithResult(std::string_view expression) {
  return Parsed(
      absl::StrCat("input x: f32[2, 1, 4]; input n: i8[4]; input h: f16[4]; input none: f32[0, 2]\n"
                   "ones: f32[3, 1] = 1; output y = ",
                   expression));
}

struct Case {
  std::string_view rule;
  std::string_view before;
  std::string_view after;
};

constexpr auto kCases = std::to_array<Case>({
    {"empty_result", "exp(none)", "broadcast(f32(0), [0, 2])"},
    {"reduce_nothing", "reduce_max(none, 0)", "broadcast(f32(-inf), [2])"},
    {"reduce_nothing", "reduce_prod(none)", "f32(1)"},
    {"reduce_one_element", "reduce_sum(x, 1)", "reshape(x, [2, 4])"},
    {"reduce_one_element", "reduce_min(x, [])", "x"},
    {"contract_nothing", "contract(transpose(none), none, dtype=f32)", "broadcast(f32(0), [2, 2])"},
    {"scan_one_element", "running_sum(x, axis=1)", "x"},
    {"scatter_nothing",
     "scatter_sum(x, broadcast(i32(0), [0]), broadcast(f32(1), [0, 1, 4]), axis=0)", "x"},
    {"fold_size", "size(length=6)", "i64(6)"},
    {"fold_view", "reshape(ones, [3, 1])", "ones"},
    {"fold_elementwise", "i8(100) + 100", "i8(-56)"},
    {"fold_elementwise", "f16(f32(2049))", "f16(2048)"},
    {"fold_elementwise", "f32(0) * -inf", "f32(nan)"},
    {"fold_reduction", "reduce_sum(ones)", "f32(3)"},
    {"fold_reduction", "reduce_max(ones)", "f32(1)"},
    {"identity_view", "transpose(x, [0, 1, 2])", "x"},
    {"view_of_view", "transpose(transpose(x, [1, 2, 0]), [0, 2, 1])", "transpose(x, [1, 0, 2])"},
    {"view_of_view", "reshape(reshape(x, [8]), [4, 2])", "reshape(x, [4, 2])"},
    {"identity_cast", "f32(x)", "x"},
    {"double_negation", "--x", "x"},
    {"add_zero", "-0 + x", "x"},
    {"add_zero", "n + 0", "n"},
    {"subtract_zero", "x - 0", "x"},
    {"multiply_by_one", "ones * x", "broadcast(x, [2, 3, 4])"},
    {"divide_by_power_of_two", "x / -4", "x * -0.25"},
    {"constant_exponent", "pow(x, 0)", "broadcast(f32(1), [2, 1, 4])"},
    {"constant_exponent", "pow(x, 1)", "x"},
    {"constant_exponent", "pow(x, 2)", "x * x"},
    {"constant_exponent", "pow(x, -1)", "1 / x"},
    {"constant_exponent", "pow(x, 0.5)", "select(x == -inf, inf, abs(sqrt(x)))"},
    {"constant_condition", "select(false, ones, x)", "broadcast(x, [2, 3, 4])"},
});

TEST(Simplify, EveryRuleFiresAndKeepsEveryBit) {
  for (const SimplifyRule& rule : SimplifyRules()) {
    EXPECT_GT(std::ranges::count(kCases, rule.name, &Case::rule), 0) << rule.name;
    for (const auto& [name, before, after] : kCases) {
      if (name != rule.name) continue;
      SCOPED_TRACE(before);
      const Graph graph = WithResult(before);
      const Graph alone = SimplifyWith(graph, {&rule, 1});
      EXPECT_NE(Canonical(alone), Canonical(graph));
      EXPECT_EQ(Canonical(Simplify(graph)), Canonical(Simplify(WithResult(after))));
      for (uint64_t seed = 0; seed < 50; ++seed) {
        const std::vector<Tensor> inputs = EdgeInputs(graph, seed);
        ASSERT_EQ(Spelt(Interpret(alone, inputs, Precision::kRoundEachOp).value()),
                  Spelt(Interpret(graph, inputs, Precision::kRoundEachOp).value()));
      }
    }
  }
}

TEST(Simplify, PowersKeepSpecialCasesAndStayWithinTwoUlp) {
  for (const double exponent : {3.0, -0.5, 1.5, 4.0, 5.0, 12.0, 63.0, -2.0, -7.0, -64.0}) {
    const Graph graph = Simplify(WithResult(absl::StrCat("pow(x, ", exponent, ")")));
    EXPECT_EQ(std::ranges::count(graph.nodes, Op::kPow, &Node::op), 0);
    for (uint64_t seed = 0; seed < 500; ++seed) {
      const std::vector<Tensor> inputs = EdgeInputs(graph, seed);
      const std::vector<double> x = ValuesOf(inputs[0]);
      const std::vector<double> y =
          ValuesOf(Interpret(graph, inputs, Precision::kRoundEachOp).value()[0]);
      for (size_t i = 0; i < x.size(); ++i) {
        const double exact = std::pow(x[i], exponent);
        const float size = std::abs(static_cast<float>(exact));
        ASSERT_EQ(std::isnan(y[i]), std::isnan(exact)) << x[i];
        if (std::isnan(exact)) continue;
        ASSERT_EQ(std::signbit(y[i]), std::signbit(exact)) << x[i];
        if (std::isinf(size)) {
          ASSERT_TRUE(std::isinf(y[i])) << x[i];
        } else {
          ASSERT_NEAR(y[i], exact, 2 * (std::nextafter(size, INFINITY) - size)) << x[i];
        }
      }
    }
  }
}

TEST(Simplify, LeavesWhatWouldChangeAValue) {
  for (const std::string_view expression :
       {"x + 0", "x - -0", "x * 0", "x - x", "x / x", "x / 3", "x / 1.4e-45", "n / 2",
        "pow(x, 4.5)", "f16(h * h)", "f32(f16(x))", "f16(2048) + 1", "i8(1) / 0", "transpose(x)",
        "maximum(x, 0) + maximum(0, x)"}) {
    EXPECT_EQ(Canonical(Simplify(WithResult(expression))), Canonical(WithResult(expression)));
  }
}

TEST(Simplify, MergesWhatRulesMakeEqual) {
  const Graph graph = Simplify(WithResult("pow(x, 2) / 4 + 0.25 * (x * x)"));
  EXPECT_EQ(std::ranges::count(graph.nodes, Op::kMul, &Node::op), 2);
}

bool BackEndsAccept(const Graph& graph, const Node& node) {
  const OpInfo& info = InfoOf(node.op);
  if (info.kind == OpKind::kSource || info.kind == OpKind::kIndexing) return true;
  const TensorType& operand = graph.nodes[node.operands.back()].type;
  if (ElementCount(operand.shape) == 0 || ElementCount(node.type.shape) == 0) {
    return false;
  }
  if (info.kind == OpKind::kView || node.op == Op::kCast || node.op == Op::kBarrier) return true;
  if (info.kind == OpKind::kReduction &&
      ElementCount(operand.shape) == ElementCount(node.type.shape)) {
    return false;
  }
  if (operand.dtype != DType::kBool) return !IsHalf(operand.dtype);
  return info.dtypes == DTypeClass::kBool || info.yields_bool || node.op == Op::kSelect;
}

TEST(Passes, LeaveOnlyPrimitivesAndKeepValues) {
  for (uint64_t seed = 0; seed < 5000; ++seed) {
    const Graph graph = TinyGraph(seed);
    Graph lowered = graph;
    for (const auto pass : {Decompose, Widen, Simplify}) {
      lowered = pass(lowered);
      ASSERT_EQ(VerifyAnySize(lowered), absl::OkStatus()) << PrintGraph(graph);
    }
    for (const Node& node : lowered.nodes) {
      ASSERT_TRUE(BackEndsAccept(lowered, node)) << PrintGraph(lowered);
    }
    for (const std::vector<Tensor>& inputs : {RandomInputs(graph, seed), EdgeInputs(graph, seed)}) {
      if (!Interpret(graph, inputs, Precision::kRoundEachOp).ok()) continue;  // Divides by zero.
      const std::vector<Tensor> results =
          Interpret(lowered, inputs, Precision::kRoundEachOp).value();
      ASSERT_EQ(CheckResults(graph, inputs, results), absl::OkStatus())
          << PrintGraph(graph) << Spelt(inputs);
    }
  }
}

}  // namespace
}  // namespace opkiln::testing
