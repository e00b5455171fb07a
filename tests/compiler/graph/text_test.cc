#include "compiler/graph/text.h"

#include "absl/strings/str_cat.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/spelling.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

std::string TypeOf(std::string_view expression) {
  const Graph graph = Parsed(absl::StrCat("input x: f32[2, 3, 4]; output y = ", expression));
  return FormatType(graph.nodes[graph.outputs[0].value].type);
}

TEST(Text, PrintsOneLinePerNode) {
  EXPECT_EQ(PrintGraph(Parsed("input x: f16[2, 3]; output y = reduce_sum(x * 0.1, -1, true)")),
            "opkiln 1\n"
            "input x: f16[2, 3]\n"
            "t1: f16[] = 0.1\n"
            "t2: f16[2, 3] = mul(x, t1)\n"
            "y: f16[2, 1] = reduce_sum(t2, axes=[1], keep_dims=true)\n"
            "output y\n");
}

TEST(Text, InfersTypes) {
  EXPECT_EQ(TypeOf("reduce_max(x)"), "f32[]");
  EXPECT_EQ(TypeOf("reduce_max(x, axes=[])"), "f32[2, 3, 4]");
  EXPECT_EQ(TypeOf("reduce_mean(x, axes=[-1, 0])"), "f32[3]");
  EXPECT_EQ(TypeOf("transpose(x)"), "f32[4, 3, 2]");
  EXPECT_EQ(TypeOf("transpose(x, [1, 2, 0])"), "f32[3, 4, 2]");
  EXPECT_EQ(TypeOf("reshape(x, [-1, 2 * 3])"), "f32[4, 6]");
  EXPECT_EQ(TypeOf("x > broadcast(f32(0), [5, 1, 1, 1])"), "bool[5, 2, 3, 4]");
  EXPECT_EQ(TypeOf("select(x > 0, u8(x), 255)"), "u8[2, 3, 4]");
  EXPECT_EQ(TypeOf("cast(x, BFloat16)"), "bf16[2, 3, 4]");
}

TEST(Text, InfixFollowsPrecedence) {
  EXPECT_EQ(Canonical("input a, b, c: f32; output y = a - b - -c / b * (a + 1 / 4) < c"),
            Canonical("input a, b, c: f32\n"
                      "output y = less(sub(sub(a, b), mul(div(neg(c), b), add(a, 0.25))), c)"));
}

TEST(Text, ReadsFollowAssignmentsInOrder) {
  const Graph graph = Parsed(R"(
      input a, b: i32
      old = a
      output before = a
      assign a = b
      assign b = old
      assign b = b + 10
      output after = a)");
  EXPECT_EQ(Evaluated(graph, {{1}, {2}}), "1 | 2 | 2 | 11");
  const Graph swap = Parsed("input a, b: i32; old = a; assign a = b; assign b = old");
  EXPECT_EQ(Evaluated(Parsed(PrintGraph(swap)), {{1}, {2}}), "2 | 1");
}

TEST(Text, ToleratesHowFilesAreSaved) {
  EXPECT_EQ(Canonical("\xEF\xBB\xBF# caf\xE9\r\nopkiln 1 \r\n\r\n\tINPUT x: Float32[2,]\t\r\n"
                      "output y = EXP(  # why\r\n x,\r\n) +\r\n 1"),
            Canonical("input x: f32[2]\noutput y = exp(x) + 1\n"));
}

TEST(Text, AnyNameSurvivesPrinting) {
  const Graph graph = Parsed(R"(input input, "a/\"b\\", "nan", t4: f32
                                output = input + t4; output "é #" = exp(output), input)");
  const Graph again = Parsed(PrintGraph(graph));
  EXPECT_EQ(again.nodes[1].name, "a/\"b\\");
  EXPECT_EQ(again.nodes[2].name, "nan");
  EXPECT_EQ(again.outputs[0].name, "é #");
  EXPECT_EQ(again.outputs[1].value, 0);
}

TEST(Text, ConstantsSurvivePrinting) {
  const Graph graph = Parsed(
      "output a = f32(-0), b = f32(NaN), c = f16(-inf), d = u64(18446744073709551615), "
      "e = i64(-9223372036854775808), f = f64(0.1 + 0.2), g = f32(1e-45), h = bool(true), "
      "i = bf16(257), j = f32(3.4028235e38)");
  EXPECT_EQ(Evaluated(Parsed(PrintGraph(graph))),
            "-0 | nan | -inf | 18446744073709551615 | -9223372036854775808 | 0.30000000000000004 | "
            "1e-45 | true | 256 | 3.4028235e+38");
}

TEST(Text, DimensionsStridesAndTablesSurvivePrinting) {
  const std::string printed =
      "opkiln 1\n"
      "input x: f32[n, 12*h] strides [row, 1]\n"
      "input h: i32[h]\n"
      "c: u64[2, 2] = [1, 2, 3, 18446744073709551615]\n"
      "y: f32[3*h*n, 4] = reshape(x, shape=[3*h*n, 4])\n"
      "output y\n";
  EXPECT_EQ(PrintGraph(Parsed(R"(
      input x: f32[n, h * 12] strides [row, 1]
      input h: i32[h]
      c: u64[2, 2] = [[1, 1 + 1], [3, 18446744073709551615]]
      output y = reshape(x, [-1, 4]))")),
            printed);
  EXPECT_EQ(PrintGraph(Parsed(printed)), printed);
}

TEST(Text, NamesSeveralResults) {
  const Graph graph = Parsed(R"(input x: i32[4]
                                a, b: i32[3] = split(x, sizes=[1, 3])
                                output b, c, d = split(x, 2), a)");
  EXPECT_EQ(Evaluated(graph, {{1, 2, 3, 4}}), "2 3 4 | 1 2 | 3 4 | 1");
}

TEST(Text, RandomGraphsSurvivePrinting) {
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    const Graph graph = TinyGraph(seed);
    const Graph again = Parsed(PrintGraph(graph));
    ASSERT_EQ(PrintGraph(again), PrintGraph(graph));
    const std::vector<Tensor> inputs = EdgeInputs(graph, seed);
    const std::vector<Tensor> divides_by_zero;
    ASSERT_EQ(Spelt(Interpret(again, inputs).value_or(divides_by_zero)),
              Spelt(Interpret(graph, inputs).value_or(divides_by_zero)));
  }
}

TEST(Text, ErrorsSayWhereAndWhy) {
  const std::vector<std::pair<std::string, std::string_view>> cases = {
      {"y = x + transpose(x)", "line 2, column 7, in 'y': add: shapes [2, 3] and [3, 2] do not"},
      {"y = frob(x)", "column 5, in 'y': unknown operator 'frob'; `opkiln ops` lists"},
      {"y = LayerNorm(x)", "did you mean layer_norm?"},
      {"y = y + x", "'y' is not defined before this use"},
      {"x = x + 1", "write to it with 'assign'"},
      {"y: f32[3] = x", "declared as f32[3], but the value is f32[2, 3]"},
      {"y = x + i32(x)", "are f32 and i32"},
      {"y = exp(i8(x))", "exp: takes floats, not i8"},
      {"y = select(x, x, x)", "the condition must be bool"},
      {"y = i8(x) + 128", "'128' is out of the range of i8"},
      {"y = u8(x) + -1", "'-1' is out of the range of u8"},
      {"y = i32(x) * 0.5", "'0.5' is not a value of i32"},
      {"y = i64(x) + (9007199254740992 + 1)", "is not a value of i64"},
      {"y = i64(x) + (9007199254740993 - 9007199254740992)", "cannot hold '9007199254740993'"},
      {"y = f16(x) + 1e-12", "would round to 0 in f16"},
      {"y = x + 1.5f", "'1.5f' is not a number"},
      {"y = sqrt(2)", "nothing gives the literal '2' a dtype"},
      {"y = add(x)", "takes 2 operands, not 1"},
      {"y = exp(x, x)", "too many arguments"},
      {"y = cast(x)", "needs the attribute 'dtype'"},
      {"y = reduce_sum(x, dim=1)", "no attribute 'dim'; it has axes and keep_dims"},
      {"y = reduce_sum(x, 0, axes=1)", "axes is given twice"},
      {"y = reduce_sum(x, [1, -1])", "name axis 1 twice"},
      {"y = reduce_sum(x, 2)", "axis 2 is out of range"},
      {"y = transpose(x, [0])", "not a permutation"},
      {"y = reshape(x, [4, -1])", "no single extent"},
      {"y = broadcast(x, [3])", "does not broadcast to [3]"},
      {"y = layer_norm(x, 1, 0, epsilon=-1)", "epsilon must be"},
      {"y = (x", "expected ')'"},
      {"y = x x", "expected the end of the statement, but found 'x'"},
      {"y = x; assign y = x", "only an input can be assigned"},
      {"input z: c64[2]", "unsupported dtype 'c64'"},
      {"input z: f32[-1]", "negative extent"},
      {"input z: f32[1, 1, 1, 1, 1, 1, 1, 1, 1]", "rank is over the limit of 8"},
      {"input z: f32[1099511627777]", "limit of 2^40"},
      {"input z: f32[n + 1]", "must also stand alone"},
      {"input z: f32[n, n + 0.5]", "extents are whole numbers"},
      {"input z: f32[2 * n]; output z", "'n' must also stand alone"},
      {"input z: f32[2] strides [1, 1]", "needs 1 strides"},
      {"c: f32[2, 2] = [[1, 2], [3]]", "this entry has shape [1]"},
      {"c: f32[3, 2] = [[1, 2, 3], [4, 5, 6]]", "but the list has shape [2, 3]"},
      {"c: f32[3] = [1, 2]", "needs 3 values, not 2"},
      {"a, b = exp(x)", "need as many results, but there is 1"},
      {"opkiln 2", "version '2'"},
      {"y = " + std::string(100'000, '('), "limit of 64 levels"},
      {"y = " + std::string(100'000, '-'), "limit of 64 levels"},
      {"", "no output"},
  };
  for (const auto& [line, message] : cases) {
    EXPECT_TRUE(Refused(ParseGraph("input x: f32[2, 3]\n" + line).status(), message));
  }
}

TEST(Text, AChainMayFillTheLimit) {
  std::string text = "input x: i32; output y = x";
  for (size_t i = 1; i < kMaxNodes; ++i) text += " + 1";
  EXPECT_EQ(Evaluated(ParseExpandedGraph(Canonical(text)).value(), {{1}}), "10000");
  EXPECT_TRUE(Refused(ParseGraph(text + " + 1").status(), "limit of 10000 nodes"));
}

}  // namespace
}  // namespace opkiln::testing
