#include "compiler/fusion/fuse.h"

#include <algorithm>
#include <random>
#include <string>

#include "abi/device.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "compiler/backends/cpu/choose_schedule.h"
#include "compiler/backends/registry.h"
#include "compiler/graph/text.h"
#include "compiler/kernel/stages.h"
#include "compiler/passes/pipeline.h"
#include "gtest/gtest.h"

namespace opkiln {
namespace {

Program Fused(std::string_view text) {
  const Target target = FindTarget("x86-64-v3").value();
  const Graph graph =
      RunGraphPasses(ParseGraph(text).value(), {.has_contraction = true, .verifies = true},
                     [](auto, auto&) {})
          .value();
  return Fuse(graph, NewBackend(target)->FusionPolicies().front());
}

bool UsesScratch(const Program& program) {
  return std::ranges::any_of(program.buffers, [](const Buffer& b) { return b.is_scratch(); });
}

TEST(FuseTest, ViewsBecomeStrides) {
  EXPECT_EQ(PrintProgram(Fused(R"(input x: f32[2, 3, 5]
                                  input b: f32[2]
                                  output y = transpose(x, axes=[1, 2, 0]) - b)")),
            R"(kernel 0 over i0 < 15, i1 < 2: shares no data with an earlier kernel
  %0: f32 = x[i0 + 15*i1]
  %1: f32 = b[i1]
  %2: f32 = sub(%0, %1)
  y[2*i0 + i1] = %2
)");
}

int64_t ElementsVisited(const Program& program) {
  int64_t count = 0;
  for (const Kernel& kernel : program.kernels) count += ElementCount(kernel.extents).value();
  return count;
}

TEST(FuseTest, AnUpdateInPlaceVisitsOnlyItsRows) {
  for (const char* dtype : {"f32", "f16", "bf16", "i8", "bool"}) {
    const std::string inputs = absl::StrCat(
        "input t: ", dtype, "[50000, 16]; input i: i64[8]; input u: ", dtype, "[8, 16]\n");
    for (const char* combine : {"add", "sub", "mul", "min", "max", "assign"}) {
      for (const char* updates : {"u", "gather(t, i)"}) {
        const std::string text =
            absl::StrCat(inputs, "output old = gather(t, flip(i)); assign t = scatter(t, i, ",
                         updates, ", combine=", combine, ")");
        EXPECT_LT(ElementsVisited(Fused(text)), 1000) << text;
      }
    }
    EXPECT_EQ(ElementsVisited(
                  Fused(inputs + "assign t = concat(slice(t, 0, 70), u, slice(t, 78, 50000))")),
              8 * 16)
        << dtype;
  }
}

TEST(FuseTest, ReductionsOverAlternatingAxesTakeLinearWork) {
  const auto work = [](int steps) {
    std::string text = "input v0: f32[256, 256]\n";
    for (int i = 0; i < steps; ++i)
      absl::StrAppend(&text, "v", i + 1, " = v", i, " / reduce_sum(v", i, ", ", i % 2, ", true)\n");
    int64_t exprs = 0;
    for (const Kernel& kernel : Fused(absl::StrCat(text, "output v", steps)).kernels)
      exprs += kernel.exprs.size();
    return exprs;
  };
  EXPECT_LT(work(40), 5 * work(10));
}

TEST(FuseTest, AProductTakesItsPrologueAndItsEpilogue) {
  EXPECT_EQ(
      PrintProgram(Fused(R"(input x: f32[20, 8]; input w: i8[30, 8]; input bias: f32[30]
                                  output z = matmul(x, f32(w), transpose_b=true) + bias
                                  output y = z * z)")),
      R"(kernel 0 over i0 < 1, i1 < 20, i2 < 30, row i3 < 8: shares no data with an earlier kernel
  %0: f32 = x[8*i1 + i3]
  %1: i8 = w[8*i2 + i3]
  %2: f32 = convert(%1)
  %3: f32 = contract(%0, %2)
  %4: f32 = bias[i2]
  %5: f32 = add(%3, %4)
  %6: f32 = mul(%5, %5)
  z[30*i1 + i2] = %5
  y[30*i1 + i2] = %6
)");
}

TEST(FuseTest, AnActivationBetweenProductsIsComputedOnce) {
  const Program program =
      Fused(R"(input x: bf16[4, 9, 32]; input up: bf16[32, 64]; input down: bf16[64, 32]
                                   output y = matmul(gelu(matmul(x, up)), down) + x)");
  ASSERT_EQ(program.kernels.size(), 2);
  ASSERT_EQ(program.kernels[0].stores.size(), 1);
  EXPECT_EQ(program.buffers[program.kernels[0].stores[0].access.buffer].dtype, DType::kBF16);
}

TEST(FuseTest, AWeightsGradientIsStoredByItsProduct) {
  for (const char* gradient : {"transpose(f32(p))", "transpose(f32(transpose(p)))"}) {
    const Program program =
        Fused(absl::StrCat("input x: bf16[50, 32]; input g: bf16[50, 64]; p = matmul(x, g, "
                           "transpose_a=true); output y = ",
                           gradient));
    EXPECT_EQ(program.kernels.size(), 1) << gradient;
  }
}

TEST(FuseTest, AResidualStreamIsNotSummedAgainFromEachLayer) {
  std::string text = "input r0: f32[64, 32]; input w: f32[32, 32]\n";
  for (int i = 1; i <= 6; ++i)
    absl::StrAppend(&text, "r", i, " = r", i - 1, " + matmul(rms_norm(r", i - 1, "), w)\n");
  const Program program = Fused(text + "output y = r6");
  EXPECT_EQ(program.kernels.size(), 12);
  for (const Kernel& kernel : program.kernels) EXPECT_LE(kernel.loads.size(), 3);
}

TEST(FuseTest, AProductAndItsTwinShareOneCopyOfMergedHeads) {
  const Program program =
      Fused(R"(input heads: f32[2, 4, 10, 8]; input w: f32[32, 32]; input x: f32[20, 32]
                                   g = reshape(transpose(exp(heads), [0, 2, 1, 3]), [20, 32])
                                   output dx = matmul(g, w); output dw = matmul(g, x, transpose_a=true))");
  EXPECT_EQ(program.kernels.size(), 3);
}

TEST(FuseTest, AnExpandedProductIsNeverStoredTermByTerm) {
  for (const int length : {0, 40, 79, 80, 200}) {
    std::string text = "input a0, b0: f32[64, 64]\n";
    for (int i = 1; i <= length; ++i)
      absl::StrAppend(&text, "a", i, " = sin(a", i - 1, "); b", i, " = sin(b", i - 1, ")\n");
    absl::StrAppend(&text, "output y = matmul(a", length, ", b", length, ")");
    const Graph graph = RunGraphPasses(ParseGraph(text).value(), {}, [](auto, auto&) {}).value();
    const Target target = FindTarget("ascend-910b").value();
    for (const Buffer& buffer : Fuse(graph, NewBackend(target)->FusionPolicies().front()).buffers)
      EXPECT_EQ(buffer.elements, 64 * 64) << length;
  }
}

TEST(FuseTest, SoftmaxIsOneKernelThatKeepsItsExponentials) {
  const Program program = Fused("input x: f16[8, 12, 128]\noutput y = softmax(x)");
  ASSERT_EQ(program.kernels.size(), 1);
  EXPECT_FALSE(UsesScratch(program));
  const StagePlan plan = PlanStages(program, program.kernels[0]);
  ASSERT_EQ(plan.stages.size(), 3);
  EXPECT_EQ(plan.stages[0].kept.size(), 0);
  EXPECT_EQ(plan.stages[1].kept.size(), 1);
}

TEST(FuseTest, LayerNormAndItsStatisticsAreOneKernel) {
  const Program program = Fused(R"(input x: f32[512, 768]
                                   input gamma, beta: f32[768]
                                   output y = layer_norm(x, gamma, beta)
                                   output mean = reduce_mean(x, axes=[1]))");
  EXPECT_EQ(program.kernels.size(), 1);
  EXPECT_FALSE(UsesScratch(program));
}

TEST(FuseTest, ResultsInDifferentOrdersShareAKernelOnlyIfTheyShareALoad) {
  const std::string both = "input x: f32[64, 64]\noutput y = x + 1\n";
  EXPECT_EQ(Fused(both + "output z = transpose(x)").kernels.size(), 2);
  EXPECT_EQ(Fused(both + "output z = transpose(x) + x").kernels.size(), 1);
}

TEST(FuseTest, AReductionOverABlockedLayoutComputesNoAddresses) {
  const Program program = Fused(R"(input x: f32[4, 120, 7, 7] as NC1HWC0
                                   output y = reduce_sum(relu(x), axes=[0, 2, 3]))");
  for (const Kernel& kernel : program.kernels)
    EXPECT_TRUE(std::ranges::none_of(kernel.loads, &Access::is_shifted));
}

TEST(FuseTest, StatisticsOfAChannelsLastTensorReadNoRowsInStrides) {
  for (const std::string x : {"input x: f32[8, 32, 20, 20] strides [12800, 1, 640, 32]",
                              "input s: f32[8, 20, 20, 32]\nx = transpose(s, [0, 3, 1, 2])"}) {
    const Program program = Fused(x + R"(
        centred = x - reduce_mean(x, axes=[0, 2, 3], keep_dims=true)
        output variance = reduce_mean(square(centred), axes=[0, 2, 3]))");
    for (const Kernel& kernel : program.kernels)
      EXPECT_EQ(kernel.row(), 0) << PrintProgram(program);
  }
}

TEST(FuseTest, LayerNormOverAShortOuterAxisIsOneKernel) {
  EXPECT_EQ(
      Fused("input x: f32[8, 64, 56, 56]\noutput y = layer_norm(x, 1, 0, axes=[1])").kernels.size(),
      1);
}

// Each value has a user that is too far away to share its kernel.
TEST(FuseTest, CodeGrowsWithTheGraphHoweverMuchIsShared) {
  constexpr int kNodes = 2000;
  std::minstd_rand engine;
  std::string text = "input v0, v1, v2, v3, v4, v5, v6, v7: f32[64, 64]\n";
  for (int i = 8; i < kNodes; ++i)
    absl::StrAppend(&text, "v", i, " = v", i - 8, " - v", engine() % i, "\n");
  for (int i = kNodes - 8; i < kNodes; ++i) absl::StrAppend(&text, "output v", i, "\n");
  EXPECT_LT(std::ranges::count(PrintProgram(Fused(text)), '\n'), 12 * kNodes);
}

TEST(FuseTest, ClippingByAGlobalNormAddsItUpOnce) {
  constexpr int kTensors = 70;
  std::string text = "s0 = 1e-6\n";
  for (int i = 0; i < kTensors; ++i) {
    absl::SubstituteAndAppend(&text, "input g$0: f32[$1, 64]; s$1 = s$0 + reduce_sum(g$0 * g$0)\n",
                              i, i + 1);
  }
  for (int i = 0; i < kTensors; ++i)
    absl::SubstituteAndAppend(&text, "assign g$0 = g$0 / sqrt(s$1)\n", i, kTensors);
  EXPECT_LT(std::ranges::count(PrintProgram(Fused(text)), '\n'), 20 * kTensors);
}

TEST(FuseTest, RowAndColumnReductionsShareAPass) {
  const Program program = Fused(R"(input x: f32[4096, 512]
                                   output y = x - reduce_sum(x, axes=[1], keep_dims=true)
                                   output columns = reduce_sum(x, axes=[0]))");
  ASSERT_EQ(program.kernels.size(), 1);
  EXPECT_EQ(program.kernels[0].row(), AxisBit(1));
  EXPECT_EQ(program.kernels[0].split_axes(), AxisBit(0));
}

TEST(FuseTest, ResultsWithNoInputInCommonJoinOneThatReadsBoth) {
  for (const char* last : {"reduce_sum(p * q, axes=[1])", "p * q"}) {
    const std::string text = "input a, b: f32[64, 64]\noutput p = -a\noutput q = -b\noutput r = ";
    EXPECT_EQ(Fused(text + last).kernels.size(), 1) << last;
  }
}

TEST(FuseTest, ABoundarySaysWhyItExists) {
  const Program program = Fused("input x: f32[4096, 512]\noutput y = x / reduce_sum(x)");
  ASSERT_EQ(program.kernels.size(), 2);
  EXPECT_EQ(program.kernels[1].reason,
            "apart from kernel 0, since it needs a reduction that spans tasks");
}

TEST(FuseTest, DearColumnValuesAreComputedOnce) {
  constexpr std::string_view kInputs = "input x: f32[4096, 64]\ninput v: f32[64]\n";
  EXPECT_EQ(Fused(std::string(kInputs) + "output y = x * rsqrt(v)").kernels.size(), 2);
  EXPECT_EQ(Fused(std::string(kInputs) + "output y = x * (v + 1)").kernels.size(), 1);
}

TEST(FuseTest, AssignmentsAreInPlaceUnlessAReadCouldSeeThem) {
  EXPECT_FALSE(
      UsesScratch(Fused("input w, m, g: f32[99]\nassign w = w - m\nassign m = m + g + w")));
  EXPECT_TRUE(UsesScratch(Fused("input x: f32[9, 9]\nassign x = transpose(x)")));
}

TEST(FuseTest, OnlyAProductWithOneUserBecomesAnFma) {
  const auto has_fma = [](std::string_view text) {
    return PrintProgram(Fused(text)).find("fma") != std::string::npos;
  };
  EXPECT_TRUE(has_fma("input a, b: f32[9]\noutput y = a * b - a"));
  EXPECT_FALSE(has_fma("input a, b: f32[9]\noutput p = a * b\noutput y = p - a"));
}

TEST(FuseTest, IndexingJoinsTheWorkOnBothSides) {
  for (const char* expression :
       {"exp(gather(x * 2, i, 0))", "-concat(exp(x), x, axis=1)", "flip(x + 1, [1]) * x",
        "cumsum(exp(x), 1) - x", "softmax(pad(x * x, [0, 3], [0, 5]))", "argmax(abs(x), 1)",
        "one_hot(i + 1, 64) * 2"}) {
    const Program program =
        Fused(std::string("input x: f32[64, 64]\ninput i: i32[32]\noutput y = ") + expression);
    EXPECT_EQ(program.kernels.size(), 1) << expression;
    EXPECT_FALSE(UsesScratch(program)) << expression;
  }
}

TEST(FuseTest, WorkOnAPaddedLayoutStaysInThatLayout) {
  const Program program = Fused(R"(input x: f16[8, 20, 7, 7] as NC1HWC0
                                   input scale: f16[20] as NC1HWC0
                                   output y as NC1HWC0 = exp(x) * reshape(scale, [20, 1, 1]))");
  ASSERT_EQ(program.kernels.size(), 1);
  for (const Access& load : program.kernels[0].loads) {
    EXPECT_FALSE(load.is_indirect);
    EXPECT_EQ(load.strides.back(), 1);
  }
}

TEST(FuseTest, AScatterIntoAnAssignedInputCopiesNothing) {
  const Program program = Fused(
      "input t: f32[999, 8]\ninput i: i32[4]\ninput u: f32[4, 8]\nassign t = scatter(t, i, u * "
      "-0.1)");
  EXPECT_EQ(program.kernels.size(), 1);
  EXPECT_FALSE(UsesScratch(program));
}

TEST(FuseTest, NothingCrossesABarrier) {
  EXPECT_EQ(Fused("input x: f32[99]\noutput y = barrier(-barrier(x + 1)) * x").kernels.size(), 3);
  EXPECT_EQ(Fused("input x: f32[99]\noutput y = barrier(-x)\noutput z = x + 1").kernels.size(), 2);
}

TEST(ScheduleTest, VectorsAndTilesFollowTheTarget) {
  Program program = Fused("input x: f32[64, 4096]\noutput y = softmax(x)");
  Target target = FindTarget("x86-64-v3").value();
  const cpu::Schedule narrow = cpu::ChooseSchedule(program, program.kernels[0], target).value();
  EXPECT_EQ(narrow.lanes, 8);
  EXPECT_EQ(narrow.tile, (Shape{2, 4096}));

  target = FindTarget("x86-64-v4").value();
  target.l1_bytes *= 2;
  const cpu::Schedule wide = cpu::ChooseSchedule(program, program.kernels[0], target).value();
  EXPECT_EQ(wide.lanes, 16);
  EXPECT_EQ(wide.tile, (Shape{4, 4096}));
}

TEST(ScheduleTest, ShortRowsGoInTheLanes) {
  Program program = Fused("input x: f32[1000, 10]\noutput y = softmax(x)");
  const cpu::Schedule schedule =
      cpu::ChooseSchedule(program, program.kernels[0], FindTarget("x86-64-v3").value()).value();
  EXPECT_EQ(schedule.vector_axis, 0);
  EXPECT_EQ(schedule.unroll, 10);
}

TEST(ScheduleTest, EachKindServesItsShapes) {
  const auto kind_of = [](std::string_view text) {
    Program program = Fused(text);
    const Target target = FindTarget("x86-64-v3").value();
    return std::visit([](const auto& kind) { return kind.kName; },
                      cpu::ChooseSchedule(program, program.kernels[0], target).value().kind);
  };
  EXPECT_EQ(kind_of("input x: f32[64, 64]; output y = -x"), "contiguous");
  EXPECT_EQ(kind_of("input x: f32[64, 64]; output y = concat(x, -x, axis=1)"), "segmented");
  EXPECT_EQ(kind_of("input x: f32[64, 2]; input b: f32[2]; output y = x + b"), "packed");
  EXPECT_EQ(kind_of("input x: f32[64, 64]; output y = transpose(x)"), "transposed");
  EXPECT_EQ(kind_of("input x: f32[64, 10]; output y = softmax(x)"), "short rows");
}

TEST(TargetTest, TheCompilerAndTheRuntimesKnowTheSameOnes) {
  ASSERT_EQ(AllTargets().size(), abi::kTargetDevices.size());
  for (const Target& target : AllTargets()) EXPECT_TRUE(abi::DeviceOf(target.name)) << target.name;
}

}  // namespace
}  // namespace opkiln
