#include <bit>
#include <cmath>
#include <random>

#include "absl/strings/str_cat.h"
#include "compiler/graph/dimensions.h"
#include "compiler/graph/text.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

constexpr std::string_view kConstants = R"(
    m: i32[2, 3] = [[1, 2, 3], [4, 5, 6]]
    v: f32[4] = [-2.5, 0.5, 1.5, 4]
    output y = )";

TEST(Library, GivesWhatEachFormulaSays) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases = {
      {"concat(m, m * 10, slice(m, 0, 1, 1), axis=1)", "1 2 3 10 20 30 1 4 5 6 40 50 60 4"},
      {"concat(flip(split(m, 1)), slice(m, 0, 0))", "6 5 4 3 2 1"},
      {"tile(m, 2)", "1 2 3 1 2 3 4 5 6 4 5 6"},
      {"tile(reshape(m, [1, 1, 1, 1, 1, 1, 2, 3]), 2, -2)", "1 2 3 4 5 6 1 2 3 4 5 6"},
      {"slice(m, [-1, 99], [2, -99], steps=[1, -2])", "6 4"},
      {"pad(v, 1, -2, value=-0)", "-0 -2.5 0.5"},
      {"pad(v, 2, 1, mode=reflect)", "1.5 0.5 -2.5 0.5 1.5 4 1.5"},
      {"pad(v, 2, 1, mode=edge)", "-2.5 -2.5 -2.5 0.5 1.5 4 4"},
      {"iota([2, 2], f16, axis=0)", "0 0 1 1"},
      {"triu(m, 1)", "0 2 3 0 0 6"},
      {"tril(m, u64(18446744073709551615))", "1 2 3 4 5 6"},
      {"one_hot(i8([2, -1]), 3)", "0 0 1 0 0 0"},
      {"take_along_axis(m, [[2], [0]], 1)", "3 4"},
      {"gather_nd(m, [[1, 0], [0, 2]])", "4 3"},
      {"scatter(m, [2, 2], [[7, 8], [9, 10]], 1, assign)", "1 2 8 4 5 10"},
      {"scatter_nd(m, [[1, 1], [1, 1]], [10, 20])", "1 2 3 4 35 6"},
      {"segment_sum(v, [2, 0, 2, 0], 3)", "4.5 0 -1"},
      {"segment_max_d(v, [0, 2, 2, 3])", "-2.5 0 1.5 4"},
      {"argmax(f32([1, 7, 7])), z = argmin(f32([1, nan, 0, nan]))", "1 | 1"},
      {"cumsum(i8([100, 100]), 0)", "100 200"},
      {"var(f32(m), 1)", "1 1"},
      {"var(slice(v, 0, 0)), z = var(slice(v, 0, 0), correction=0)", "nan | nan"},
      {"var(f32([1, 2, 3]), correction=3), z = var(f32([1, 1]), correction=2)", "inf | nan"},
      {"matmul(m, m, transpose_b=true), z = matmul(v, v)", "14 32 32 77 | 24.75"},
      {"matmul(reshape(m, [2, 1, 3]), reshape(m, [2, 3, 1]))", "14 77"},
      {"matmul(u8([200, 200]), i8([[-100], [-100]]))", "-40000"},
      {"l2_loss(v)", "12.375"},
      {"round(v), z = round(f64([0.125, 1e308]), 2)", "-2 0 2 4 | 0.12 1e+308"},
      {"round(i32([15, 25, -15, 26]), -1)", "20 20 -20 30"},
      {"pow(m, 2), z = pow(i32(4), 0.5), w = pow(f32(-2), p=-3)", "1 4 9 16 25 36 | 2 | -0.125"},
      {"sign(f32([-1e-45, 0, 3, nan]))", "-1 0 1 nan"},
      {"floor_div(i8([-7, 7, -6]), 2), z = floor_mod(i8([-7, 7]), -2)", "-4 3 -3 | -1 -1"},
      {"floor_div(f32([1, -1]), [0.1, inf]), z = floor_mod(v, 2)", "9 -1 | 1.5 0.5 1.5 0"},
      {"logical_and(v, i8([1, 0, 2, 0])), z = bit_not(u8(1))", "true false true false | 254"},
      {"clip(v, 2, 1), z = clip(v, hi=1)", "1 1 1 1 | -2.5 0.5 1 1"},
      {"fake_quant_per_layer(v, -1, 2, num_bits=2)", "-1 1 2 2"},
      {"fake_quant_per_layer(v, -1, 3, num_bits=2, symmetric=true)", "-2 0 2 2"},
      {"decode_cornerpoints_target_wrt_center_v1(fill([1, 8], 1), [[0, 10, 2, 14]])",
       "3 14 4 16 3 18 2 16"},
      {"nll_loss_grad(f32(m), [6], [2, 0], [1, 2, 3], 2)", "0 0 -9 -3 0 0"},
      // The first word of Philox4x32-10's published answer for a zero key and counter.
      {"random_bits(0, [1])", "1713891541"},
  };
  for (const auto& [expression, values] : cases) {
    const absl::StatusOr<Graph> graph = ParseGraph(absl::StrCat(kConstants, expression));
    EXPECT_EQ(graph.ok() ? Evaluated(*graph) : graph.status().message(), values) << expression;
  }
}

TEST(Library, RefusalsNameTheOperatorAndTheRule) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases = {
      {"concat(m, transpose(m))", "concat: shapes [2, 3] and [3, 2] must be equal but for axis 0"},
      {"concat(d, d, length=2 * n + 1)", "concat: the parts add up to 2*n, not 2*n+1"},
      {"narrow(d, 0, 1, n)", "narrow: n elements from 1 do not lie within axis 0"},
      {"matmul(m, m)",
       "matmul: cannot multiply [2, 3] by [2, 3]: the first has 3 columns, but the second 2 rows"},
      {"matmul(reshape(m, [2, 1, 3]), fill([3, 3, 1], 1, i32))",
       "their batch axes do not broadcast"},
      {"conv(v, v)", "conv: x must have rank 3 to 5, but has shape [4]"},
      {"conv(reshape(v, [1, 1, 4]), fill([1, 1, 3], 1, f32), dilations=2)",
       "the filter spans 5 positions, but the padded input has only 4"},
      {"conv(reshape(v, [1, 2, 2]), fill([1, 1, 1], 1, f32))", "x has 2 channels, but w takes 1"},
      {"conv(reshape(v, [1, 1, 4]), fill([1, 1, 1], 1, f32), strides=[1, 1])",
       "strides must be one number or 1, from 1 to 2^30, not [1, 1]"},
      {"conv(reshape(f32(d), [1, 3, n]), fill([1, 3, 1], 1, f32))",
       "the convolved axes of x must be static"},
      {"conv_weight_grad(reshape(v, [1, 1, 4]), reshape(v, [1, 1, 4]), 2)",
       "gives 3 positions along an axis, but dy has 4"},
      {"attention(f32(m), transpose(f32(m)), f32(m))", "q of [2, 3] needs k of [3, 3]"},
      {"attention(f32(m), f32(m), f32(m), bias=v)",
       "bias must broadcast to the scores' shape [2, 2], but is [4]"},
      {"unfold(v, length=5)", "the length must be from 1 to 4, not 5"},
      {"matmul(v, f32(2))", "matmul: takes no scalars"},
      {"matmul(v, f16(v))", "operands must share one dtype, but are f32 and f16"},
      {"contract(f32(m), transpose(f32(m)), dtype=f16)",
       "products of f32 cannot accumulate in f16"},
      {"tile(m, 0)", "tile: tiles must be at least 1"},
      {"log(v, base=3)", "log: base: '3' is not one of e, 2, 10"},
      {"pow(m, -1)", "pow: integers have no power -1"},
      {"segment_max_d(v, [1, 0, 2, 3])", "must be non-decreasing"},
      {"scatter(m, [0], m)", "scatter: updates must have shape [1, 3], not [2, 3]"},
      {"correction_mul(f32(m), v, [1, 2, 3])", "batch_std must have shape [3], not [4]"},
      {"var(v, [0, -1])", "var: dims name axis 0 twice"},
      {"split(m, 2)", "expected one tensor"},
  };
  for (const auto& [expression, message] : cases) {
    EXPECT_TRUE(Refused(
        ParseGraph(absl::StrCat("input d: f32[n, 3]", kConstants, expression)).status(), message));
  }
}

TEST(Library, AnIndexThatIsWrongForItsOwnAxisFails) {
  for (const char* expression : {"gather_nd(m, [[0, 3]])", "take_along_axis(m, [[0], [-1]], 1)",
                                 "scatter_nd(m, [[1, -1]], [1])"}) {
    EXPECT_TRUE(Refused(Interpret(Parsed(absl::StrCat(kConstants, expression)), {}).status(),
                        "out of range"));
  }
}

TEST(Library, DimensionsGiveWhatNumbersDo) {
  for (const std::string_view expression :
       {"flip(x)", "tile(x, 2, 0)", "argmax(x)", "var(x, 0)", "triu(x)", "rms_norm(x, axes=0)",
        "concat(x, x, axis=1)", "take_along_axis(x, argmin(x, 0, true), 0)", "x / n",
        "one_hot(argmax(x, 0), n)", "random_normal(7, [n, 2])",
        "concat(split(reshape(x, [4 * n, 1]), 2), axis=1)"}) {
    const std::string text = absl::StrCat("input x: f32[n, 4]; output y = ", expression);
    const Graph fixed = Parsed("n = 5; " + text);
    const std::vector<Tensor> inputs = RandomInputs(fixed, 1);
    EXPECT_EQ(Spelt(Interpret(BindDimensions(Parsed(text), {{"n", 5}}).value(), inputs).value()),
              Spelt(Interpret(fixed, inputs).value()))
        << expression;
  }
}

TEST(Library, NoDecompositionNeedsARankAboveItsOperandsAndResults) {
  for (const std::string_view expression :
       {"concat(split(x, 2, 3), axis=0)", "concat(split(x, 2, -1), axis=0)", "tile(x, n, 3)",
        "tile(x, 2, -1)", "flip(x)", "argmax(x, 3)", "argmin(x)", "var(x, [3, 7])", "tril(x)",
        "layer_norm(x)", "pad(x, 1, 1, 7, mode=reflect)", "pad(x, 1, 1, 0, value=3)",
        "take_along_axis(x, argmax(x, 3, true), 3)", "gather_nd(x, [[0, 1, 0, 2]])",
        "one_hot(argmax(x, 3), n)", "cumsum(x, 3)", "segment_sum(x, [1], 2)",
        "scatter(x, [1], gather(-x, [0], 1), 1, assign)",
        "scatter_nd(x, [[0]], -x, combine=assign)"}) {
    const std::string text = absl::StrCat(
        "input x: f32[1, 2, 1, 2 * n, 1, 3, 2, 4]; input w: i8[n]; output y = ", expression);
    const Graph fixed = Parsed("n = 5; " + text);
    const std::vector<Tensor> inputs = RandomInputs(fixed, 1);
    EXPECT_EQ(Spelt(Interpret(BindDimensions(Parsed(text), {{"n", 5}}).value(), inputs).value()),
              Spelt(Interpret(fixed, inputs).value()))
        << expression;
  }
}

TEST(Library, RemaindersOfF32AreExactAtAnyRatio) {
  constexpr int kCount = 5000;
  std::mt19937 random(1);
  std::vector<double> a(kCount);
  std::vector<double> b(kCount);
  std::vector<double> expected(kCount);
  for (int i = 0; i < kCount; ++i) {
    a[i] = std::bit_cast<float>(static_cast<uint32_t>(random()));
    b[i] = std::bit_cast<float>(static_cast<uint32_t>(random()));
    expected[i] = std::fmod(a[i], b[i]);
  }
  EXPECT_EQ(Evaluated(Parsed("input a, b: f32[5000]; output y = mod(a, b)"), {a, b}),
            Spelt({TensorOf({DType::kF32, {kCount}}, expected)}));
}

}  // namespace
}  // namespace opkiln::testing
