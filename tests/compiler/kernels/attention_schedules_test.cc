// The CPU's attention kernel, past the ends of its tiles and blocks.

#include <array>
#include <cmath>
#include <random>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

class AttentionSchedulesTest : public MachineTest {
 protected:
  // Both passes, each in a kernel of its own, and the backward one in both of its forms.
  static std::vector<std::string> Passes(std::string_view dtype, std::string_view queries,
                                         std::string_view keys, std::string_view sizes,
                                         std::string_view value_size, std::string_view inputs,
                                         std::string_view settings) {
    const std::string head = absl::Substitute(
        "input q: $0[2, 2, $1, $3]; input k: $0[2, 1, $2, $3]; input v: $0[2, 1, $2, $4]; input "
        "dy: $0[2, 2, $1, $4]\n$5\n",
        dtype, queries, keys, sizes, value_size, inputs);
    const std::string gradients = "dq, dk, dv, unused = attention_grad(q, k, v, dy";
    const std::string outputs = ")\noutput dq; output dk; output dv";
    const std::string saved =
        absl::Substitute("input y: $0[2, 2, $1, $2]; input sums: $3[2, 2, $1]\n", dtype, queries,
                         value_size, dtype == "f64" ? "f64" : "f32");
    return {absl::StrCat(head, "output y = attention(q, k, v", settings, ")"),
            absl::StrCat(head, gradients, settings, outputs),
            absl::StrCat(head, saved, gradients, ", y=y, log_sum_exp=sums", settings, outputs)};
  }
};

TEST_P(AttentionSchedulesTest, SeveralBlocksAndTails) {
  for (const char* dtype : {"f32", "bf16", "f64"}) {
    for (const char* settings : {"", ", causal=true"}) {
      for (const std::string& text : Passes(dtype, "101", "149", "19", "70", "", settings))
        Check(text);
    }
  }
}

TEST_P(AttentionSchedulesTest, LongRowsAreSummedInBlocks) {
  for (const std::string& text : Passes("f32", "17", "4201", "2", "3", "", "")) Check(text);
}

TEST_P(AttentionSchedulesTest, EachLengthMayBeDynamic) {
  for (const char* dtype : {"f32", "bf16"}) {
    for (const std::string& text : Passes(dtype, "b", "n", "8", "5", "", ", causal=true"))
      CheckAt(text, {{0, 7}, {7, 0}, {1, 1}, {1, 70}, {49, 16}, {97, 131}});
  }
  for (const std::string& text : Passes("f32", "20", "33", "b", "n", "", ""))
    CheckAt(text, {{0, 7}, {7, 0}, {1, 1}, {70, 33}});
}

TEST_P(AttentionSchedulesTest, MasksThatLeaveWholeBlocksEmpty) {
  // A sliding window, rows with no key at all, and a block of queries with none.
  const std::string_view window =
      "i = iota([150, 1], i32); j = iota([230], i32); mask = logical_and(abs(i + 60 - j) < 25, "
      "logical_and(i > 50, i != 100))";
  for (const char* dtype : {"f32", "bf16"}) {
    for (const std::string& text : Passes(dtype, "150", "230", "6", "6", window, ", mask=mask"))
      Check(text);
  }
  for (const std::string& text :
       Passes("f32", "150", "230", "6", "6", window, ", bias=select(mask, f32(i - j) / 100, -inf)"))
    Check(text);
}

TEST_P(AttentionSchedulesTest, SeededShapesAndSettings) {
  constexpr std::array kDTypes = {"f32", "f32", "bf16", "f16"};
  constexpr std::array kSettings = {"",
                                    ", causal=true",
                                    ", mask=mask",
                                    ", bias=bias, softcap=3",
                                    ", causal=true, mask=mask, scale=2",
                                    ", dropout=f32(random_uniform(seed, [2, 2, $0, $1]) < 0.8)"};
  std::mt19937 random(1);
  const auto number = [&](int least, int most) {
    return absl::StrCat(least + random() % (most - least + 1));
  };
  for (int i = 0; i < 18; ++i) {
    const std::string queries = number(1, 110);
    const std::string keys = number(1, 140);
    const std::string size = i == 0 ? "1" : number(1, 100);
    const std::string value_size = i == 1 ? "1" : number(1, 100);
    const std::string inputs = absl::Substitute(
        "input mask: bool[2, 1, $0, $1]; input bias: f32[2, 1, $1]; input seed: u64", queries,
        keys);
    const std::string settings = absl::Substitute(kSettings[i % kSettings.size()], queries, keys);
    for (const std::string& text : Passes(kDTypes[random() % kDTypes.size()], queries, keys, size,
                                          value_size, inputs, settings))
      Check(text);
  }
}

TEST_P(AttentionSchedulesTest, OperandsAndResultsInOtherLayouts) {
  for (const char* dtype : {"f32", "bf16"}) {
    Check(absl::Substitute(R"(input qkv: $0[2, 53, 3, 2, 24]
                              q, k, v = split(transpose(qkv, [2, 0, 3, 1, 4]), 3)
                              output y = reshape(transpose(attention(q, k, v, causal=true), [0, 1, 3, 2, 4]), [2, 53, 48]))",
                           dtype));
    Check(absl::Substitute(R"(input q, k, v, dy: $0[2, 59, 24] strides [1416, 1, 59]
                              output dq, dk, dv, unused = attention_grad(q, k, v, dy))",
                           dtype));
  }
}

TEST_P(AttentionSchedulesTest, ValuesThatOthersWantToo) {
  const std::string head =
      "input q, k, v: f32[2, 50, 8]\ns = matmul(q, k, transpose_b=true); p = softmax(s); o = "
      "matmul(p, v)\n";
  for (const char* rest :
       {"output o; output p", "output o; output s", "output o; output m = reduce_max(p)",
        "output y = o + reduce_sum(p, axes=[-1], keep_dims=true)", "assign q = o",
        "output y = matmul(p, v, transpose_a=true) * reduce_max(s, axes=[-1], keep_dims=true)",
        "assign v = v + matmul(p, o, transpose_a=true)",
        "output y = matmul(softmax(s + matmul(o, k, transpose_b=true)), v)",
        "output y = matmul(p + transpose(p, [0, 2, 1]), v)",
        "output y = matmul(v, p, transpose_a=true)"})
    Check(head + rest);
}

TEST_P(AttentionSchedulesTest, ANanReachesOnlyTheQueriesThatSeeIt) {
  std::vector<float> keys(100, 1);
  keys[70] = std::nanf("");
  const std::vector<float> ones(100, 1);
  const std::vector<float> y =
      Run<float, float>("input q, k, v: f32[100, 1]; output y = attention(q, k, v, causal=true)",
                        {ones, keys, ones})
          .value();
  for (int query = 0; query < 100; ++query) EXPECT_EQ(std::isnan(y[query]), query >= 70) << query;
}

INSTANTIATE_TEST_SUITE_P(Cpu, AttentionSchedulesTest, ::testing::ValuesIn(CpuMachines()),
                         ::testing::PrintToStringParamName());

}  // namespace

}  // namespace opkiln::testing
