// What attention and convolutions compile to: their kernels, and the memory between those.

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "compiler/compile.h"
#include "compiler/graph/text.h"
#include "gmock/gmock.h"

namespace opkiln {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

struct Plan {
  int64_t scratch_bytes = 0;
  size_t steps = 0;
  std::string schedules;
};

Plan PlanOf(std::string_view text) {
  const Compilation compilation =
      Compile(ParseGraph(text).value(), FindTarget("x86-64-v3").value(), {.explains = true})
          .value();
  Plan plan = {compilation.artifact.scratch_bytes, compilation.artifact.steps.size()};
  for (const auto& stage : compilation.stages) {
    if (stage.name == "tile") plan.schedules = stage.text;
  }
  return plan;
}

constexpr std::string_view kHeads = "input q, k, v, dy: f32[2, 4, 512, 16]\n";
constexpr int64_t kOperandBytes = int64_t{2} * 4 * 512 * 16 * 4;
constexpr int64_t kSumBytes = kOperandBytes / 16;  // One for each query.

TEST(Attention, IsOneKernelEachWayAndStoresNoScores) {
  for (const char* statement : {
           "output y = attention(q, k, v, softcap=30)",
           "input seed: u64; output y = attention(q, k, v, dropout=random_uniform(seed, [2, 4, "
           "512, 512]))",
           "input slopes: f32[4, 1, 1]; output y = attention(q, k, v, bias=slopes * "
           "f32(iota([512], i32) - iota([512, 1], i32)))",
           "output y = matmul(softmax(tanh(matmul(q, k, transpose_b=true))), v)",
           "s = transpose(reshape(matmul(q, k, transpose_b=true), [8, 512, 1, 512, 1]), [2, 0, 1, "
           "4, 3]); output y = matmul(reshape(softmax(s), [2, 4, 512, 512]), v)",
           "output y = transpose(attention(q, k, v), [0, 2, 1, 3])",
           "dq, dk, dv, unused = attention_grad(q, k, v, dy); output dq; output dk; output dv",
       }) {
    const Plan plan = PlanOf(absl::StrCat(kHeads, statement));
    EXPECT_EQ(plan.steps, 1) << statement;
    EXPECT_LE(plan.scratch_bytes, kSumBytes) << statement;
  }
}

TEST(Attention, AChainOfBackwardPassesStoresNoScores) {
  std::string text(kHeads);
  for (int i = 0; i < 5; ++i)
    absl::SubstituteAndAppend(&text,
                              "input k$0: f32[2, 4, 512, 16]; a$0, b$0, c$0, d$0 = "
                              "attention_grad(q, k$0, v, $1); g$0 = a$0 + b$0 + c$0\n",
                              i, i == 0 ? "dy" : absl::StrCat("g", i - 1));
  EXPECT_LE(PlanOf(text + "output g4").scratch_bytes, 4 * kOperandBytes);
}

TEST(Attention, SkipsKeysOnlyWhereAMaskRulesThemOut) {
  const auto schedules = [](std::string_view statement) {
    return PlanOf(absl::StrCat(kHeads, statement)).schedules;
  };
  EXPECT_THAT(schedules("output y = attention(q, k, v, causal=true)"), HasSubstr("skipping"));
  EXPECT_THAT(schedules("input b: f32[512]; output y = attention(q, k, v, bias=b)"),
              HasSubstr("skipping"));
  // A row that is all masked gives NaN here, so its weights are not zero.
  EXPECT_THAT(schedules("input m: bool[512]; output y = matmul(softmax(select(m, matmul(q, k, "
                        "transpose_b=true), -inf)), v)"),
              Not(HasSubstr("skipping")));
}

TEST(Attention, IsNotWhatAFeedForwardLayerOrOneQueryRuns) {
  EXPECT_THAT(PlanOf("input x: f32[99, 64]; input a, b: f32[64, 64]; output y = "
                     "matmul(sigmoid(layer_norm(matmul(x, a))), b)")
                  .schedules,
              Not(HasSubstr("attention")));
  EXPECT_THAT(
      PlanOf("input q: f32[8, 1, 64]; input k, v: f32[2, 4096, 64]; output y = attention(q, k, v)")
          .schedules,
      HasSubstr("dot products"));
}

constexpr std::string_view kImages = "input x, dy: f32[4, 30, 30, 32]\n";
constexpr int64_t kPaddedImageBytes = int64_t{4} * 32 * 32 * 32 * 4;

TEST(Convolution, StoresOnlyAPaddedImage) {
  const Plan plan = PlanOf(absl::StrCat(kImages,
                                        "input w: f32[32, 3, 3, 32]; output y = relu(conv(x, w, "
                                        "padding=1, channels_last=true) + dy)"));
  EXPECT_EQ(plan.steps, 2);
  EXPECT_EQ(plan.scratch_bytes, kPaddedImageBytes);
  for (const char* gradient : {"conv_transpose(dy, w, strides=2, padding=1, channels_last=true)",
                               "conv_weight_grad(x, dy, 3, padding=1, channels_last=true)"}) {
    const Plan of_gradient =
        PlanOf(absl::StrCat(kImages, "input w: f32[32, 3, 3, 32]; output y = ", gradient));
    EXPECT_THAT(of_gradient.schedules, HasSubstr("table of offsets")) << gradient;
    EXPECT_LE(of_gradient.scratch_bytes, 5 * kPaddedImageBytes) << gradient;
  }
}

TEST(Convolution, ADepthwiseOneReadsItsImageInPlace) {
  for (const char* layer :
       {"gelu(conv(x, w", "exp(conv_transpose(x, w, strides=2", "exp(conv_weight_grad(x, dy, 5"}) {
    const Plan plan = PlanOf(absl::StrCat(kImages, "input w: f32[32, 5, 5, 1]; output y = ", layer,
                                          ", padding=2, groups=32, channels_last=true))"));
    EXPECT_THAT(plan.schedules, HasSubstr("windows summed")) << layer;
    EXPECT_LT(plan.scratch_bytes, kPaddedImageBytes / 4) << layer;
  }
}

TEST(Convolution, WhatIsStoredBetweenTwoKeepsItsChannelsLast) {
  const Plan plan =
      PlanOf(R"(input x: f32[2, 32, 16, 16] strides [8192, 1, 512, 32]; input w: f32[32, 32, 1, 1]
                              a = relu(conv(x, w) + x); b = a - reduce_mean(a, [0, 2, 3], true)
                              output y = transpose(conv(b, w) + a + b, [0, 2, 3, 1]))");
  EXPECT_THAT(plan.schedules, Not(HasSubstr("tasks, transposed")));
}

TEST(Scratch, AValueIsComputedJustBeforeItIsNeeded) {
  std::string text = "input x0: f32[256, 256]\n";
  for (int i = 0; i < 12; ++i)
    absl::SubstituteAndAppend(&text, "input w$0: f32[256, 256]; x$1 = matmul(x$0, exp(w$0))\n", i,
                              i + 1);
  EXPECT_EQ(PlanOf(text + "output x12").scratch_bytes, 3 * 256 * 256 * 4);
}

}  // namespace

}  // namespace opkiln
