#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/graph/text.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

TEST(CustomOperator, HasTheKeyOfItsBody) {
  EXPECT_EQ(Canonical(R"(
      operator Twice(x) { y = x + x }
      operator GroupScale(x: [n, c], bias = 0, groups: int in [2, 4] = 2) -> y, peak {
        dtypes f32, f32 -> f32, f32
        rows = reshape(Twice(x) + bias, [n, groups, c / groups])
        peak = reduce_max(rows, axes=-1, keep_dims=true)
        y = reshape(rows / peak, [n, c]) * (1 - 1 / groups)
      }
      input x: f32[batch, 64]
      output y, peak = GroupScale(x, groups=4))"),
            Canonical(R"(
      input x: f32[b, 64]
      rows = reshape(x + x + 0, [b, 4, 16])
      output peak = reduce_max(rows, 2, true), y = reshape(rows / peak, [b, 64]) * 0.75)"));
}

TEST(CustomOperator, PassesOnOptionalAndVariadicOperandsAndWords) {
  const Graph graph = Parsed(R"(
      operator Limit(x, top?, to: dtype = i32) { y = cast(clip(x, hi=top), to) }
      operator Join(*xs) { y = concat(xs) }
      input x: f32[2]
      output y = Join(Limit(x), Limit(x, 2)), z = Limit(x, to=bool))");
  EXPECT_EQ(Evaluated(graph, {{0, 5.5}}), "0 5 0 2 | false true");
}

TEST(CustomOperator, OpaqueStoresAndRoundsWhatIsComputed) {
  const std::string text = R"(operator Gap(x, z) { fusion CLASS; y = x - z }
                              input x: f16; output y = Gap(x + 1, x))";
  const Graph opaque = Parsed(absl::StrReplaceAll(text, {{"CLASS", "OPAQUE"}}));
  EXPECT_EQ(std::ranges::count(opaque.nodes, Op::kBarrier, &Node::op), 2);
  EXPECT_EQ(Evaluated(opaque, {{2048}}), "0");
  EXPECT_EQ(Evaluated(Parsed(absl::StrReplaceAll(text, {{"CLASS", "ELEMWISE"}})), {{2048}}), "1");
}

TEST(CustomOperator, RowsGovernLayouts) {
  const std::string start = R"(
      operator F(x) { dtypes f16 as NC1HWC0 -> f16 as NC1HWC0; y = x }
      input a: f16[1, 3, 2, 2] as NC1HWC0; input b: f16[1, 3, 2, 2]; )";
  EXPECT_EQ(ParseGraph(start + "output y as NC1HWC0 = F(F(a)), z = F(b + 1) + 1, w = a").status(),
            absl::OkStatus());
  EXPECT_TRUE(Refused(ParseGraph(start + "output y = F(b)").status(),
                      "F: takes no operands of f16 as ND; its rows are f16 as NC1HWC0 ->"));
  EXPECT_TRUE(Refused(ParseGraph(start + "output y = F(a)").status(), "but it is stored as ND"));
}

TEST(CustomOperator, ErrorsSayWhereAndWhy) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases = {
      {"F(x) { dtypes f16 -> f16; y = x }",
       "F: takes no operands of f32 as ND; its rows are f16 -> f16"},
      {"F(x) { dtypes f32 -> f16; y = x }", "the body gives f32"},
      {"F(x) { dtypes f32, f32 -> f32; y = x }", "a row needs dtypes for 1 inputs"},
      {"F(x) { fusion ALL; y = x }", "unknown fusion class 'ALL'"},
      {"F(x) { z = x }", "the body must define the tensor 'y'"},
      {"F(x) { y = F(x) }", "only operators defined before its own"},
      {"F(z) { y = x }", "F: line 1, column 21, in 'y': 'x' is not defined"},
      {"F(x) { y = reshape(x, [n]) }", "'n' is not defined"},
      {"F(x: [n, n]) { y = x }", "x must have shape [n, n], here [2, 2], not [2, 3]"},
      {"F(x: [x]) { y = x }", "a name that no parameter has"},
      {"F(x, k: int) { y = x }", "F: needs the attribute 'k'"},
      {"F(x, k: int in [1, 2] = 3) { y = x }", "'3' is not one of 1, 2"},
      {"F(x, x) { y = x }", "'x' is declared twice"},
      {"f(x) { y = x }\noperator F(x) { y = x }", "'F' is an operator already"},
      {"F16(x) { y = x }", "'F16' is a dtype"},
      {"F(x) { y = x", "expected '}'"},
  };
  for (const auto& [definition, message] : cases) {
    const std::string text =
        absl::StrCat("operator ", definition, "\ninput x: f32[2, 3]; output y = F(x)");
    EXPECT_TRUE(Refused(ParseGraph(text).status(), message));
  }
}

// Each of `levels` operators has this body, in which G is the one before.
absl::Status Tower(std::string_view lowest, std::string_view body, int levels) {
  std::string text = absl::StrCat("operator Op0(x) { ", lowest, " }\n");
  for (int i = 1; i <= levels; ++i) {
    absl::StrAppend(&text, "operator Op", i, "(x) { ",
                    absl::StrReplaceAll(body, {{"G", absl::StrCat("Op", i - 1)}}), " }\n");
  }
  return ParseGraph(absl::StrCat(text, "input x: f32[2]; output y = Op", levels, "(x)")).status();
}

TEST(CustomOperator, ExpansionIsBounded) {
  EXPECT_EQ(Tower("y = x + 1", "y = G(G(x))", 14), absl::OkStatus());
  EXPECT_TRUE(Refused(Tower("y = gelu(x)", "y = G(G(x))", 25), "more than 100000 primitives"));
  EXPECT_TRUE(Refused(Tower("y = x", "y = G(G(x))", 25), "more than 100000 calls"));
  EXPECT_TRUE(Refused(Tower("y = x" + std::string(100'000, ' '), "y = G(G(x))", 10), "16 MiB"));
  EXPECT_TRUE(Refused(Tower("y = x", "y = G(x)", 500), "limit of 64 levels"));
}

}  // namespace
}  // namespace opkiln::testing
