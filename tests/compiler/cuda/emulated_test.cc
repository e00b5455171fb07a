// The GPU back end without a GPU.

#include <algorithm>
#include <functional>
#include <utility>

#include "abi/gpu_features.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "base/status_macros.h"
#include "client/runtime/signature.h"
#include "compiler/compile.h"
#include "compiler/cuda/backend.h"
#include "compiler/fusion/fuse.h"
#include "compiler/passes/pipeline.h"
#include "compiler/plan/launch_plan.h"
#include "tests/compiler/cuda/emulator.h"
#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

using Sabotage = std::function<void(loop::Function&)>;

// Follows the artifact's own launch plan, so its order and its reuse of scratch are tested too.
absl::Status RunPlan(const abi::Artifact& artifact, const Program& program,
                     std::span<const LoweredStep> steps, std::span<Tensor> arguments) {
  abi::Artifact plan;
  const std::vector<NamedFunction> functions = PlanLaunch(program, steps, plan);
  if (plan.steps.size() != artifact.steps.size())
    return absl::InternalError("Compile planned other steps");
  runtime::FormulaValues values;
  const runtime::Status fits =
      runtime::Signature(artifact).Check(TensorRefs(arguments).refs, values);
  if (!fits.ok()) return absl::InternalError(fits.message());

  std::vector scratch(abi::ValueOf(artifact.scratch_bytes, values) + abi::kIdleReadBytes,
                      std::byte{0xff});
  for (const abi::Step& step : artifact.steps) {
    std::vector<EmulatedParameter> parameters;
    for (const auto [kind, size] : step.bindings) {
      const int64_t position = abi::ValueOf(size, values);
      EmulatedParameter& parameter = parameters.emplace_back(scratch, position);
      if (kind == abi::Binding::Kind::kScratch)
        parameter.memory = parameter.memory.subspan(position);
      if (kind == abi::Binding::Kind::kArgument && !arguments[position].bytes.empty())
        parameter.memory = arguments[position].bytes;
    }
    const auto named = std::ranges::find(functions, step.symbol, &NamedFunction::symbol);
    OPKILN_RETURN_IF_ERROR(
        Emulate(*named->function, abi::ValueOf(step.task_count, values), parameters));
  }
  return absl::OkStatus();
}

Machine EmulatedGpu(const Sabotage& sabotage = nullptr) {
  return {"Sm90", [=](const Graph& graph) -> absl::StatusOr<Runner> {
            const Target target = FindTarget("sm_90").value();
            OPKILN_ASSIGN_OR_RETURN(const Compilation compiled, Compile(graph, target));
            Program program = Fuse(RunGraphPasses(graph), cuda::PolicyFor(target));
            std::vector<LoweredStep> steps = cuda::LowerProgram(program, target).value();
            if (sabotage) sabotage(steps.front().function);
            return [=](std::span<const Tensor> inputs) -> absl::StatusOr<std::vector<Tensor>> {
              std::vector<Tensor> arguments = ArgumentsFor(graph, inputs);
              OPKILN_RETURN_IF_ERROR(RunPlan(compiled.artifact, program, steps, arguments));
              return ResultsAmong(graph, inputs, std::move(arguments));
            };
          }};
}

INSTANTIATE_TEST_SUITE_P(Emulated, MachineTest, ::testing::Values(EmulatedGpu()),
                         ::testing::PrintToStringParamName());

TEST(EmulatorTest, FindsEachMissingBarrier) {
  // One barrier within a row's reduction, and one between rows.
  const Graph graph = ParseGraph(R"(input x: f32[1100, 2048]
                                    output y = x - reduce_sum(x, axes=[1], keep_dims=true)
                                    output columns = reduce_sum(x, axes=[0]))")
                          .value();
  for (const int which : {0, 1}) {
    const auto remove_barrier = [which](loop::Function& function) {
      int seen = 0;
      for (loop::Instruction& instruction : function.instructions) {
        if (instruction.opcode == loop::Opcode::kBarrier && seen++ == which)
          instruction.opcode = loop::Opcode::kVariable;
      }
    };
    EXPECT_EQ(EmulatedGpu(remove_barrier).Check(graph).message(), "a race on shared memory")
        << which;
  }
}

TEST(EmulatorTest, FindsAnAccessPastTheEnd) {
  const auto shift_loads = [](loop::Function& function) {
    for (loop::Instruction& instruction : function.instructions) {
      if (instruction.opcode == loop::Opcode::kLoad) ++instruction.memory.offset;
    }
  };
  const Graph graph = ParseGraph("input x: f32[33]\noutput y = -x").value();
  EXPECT_EQ(EmulatedGpu(shift_loads).Check(graph).message(), "an access out of bounds");
}

TEST(PtxTest, APairOfHalvesIsRoundedBeforeItIsStored) {
  for (const char* dtype : {"f16", "bf16"}) {
    const Graph graph =
        ParseGraph(absl::Substitute("input x: $0[256, 6]\ninput b: $0[6]\noutput y = x + b", dtype))
            .value();
    const std::string ptx = Compile(graph, FindTarget("sm_90").value()).value().artifact.code;
    EXPECT_TRUE(absl::StrContains(ptx, absl::StrCat("cvt.rn.", dtype))) << ptx;
  }
}

TEST(PtxTest, AKernelThatMayStartEarlyWaitsBeforeItTouchesMemory) {
  const Graph graph = ParseGraph("input x: f32[4096]\noutput y = -x").value();
  const abi::Artifact early = Compile(graph, FindTarget("sm_90").value()).value().artifact;
  EXPECT_EQ(std::ranges::count(early.required_features, abi::kGpuEarlyStart), 1);
  ASSERT_TRUE(absl::StrContains(early.code, "ld.global")) << early.code;
  EXPECT_LT(early.code.find("griddepcontrol.wait"), early.code.find("ld.global")) << early.code;
  EXPECT_FALSE(absl::StrContains(early.code, "ld.global.nc")) << early.code;

  const abi::Artifact plain = Compile(graph, FindTarget("sm_80").value()).value().artifact;
  EXPECT_EQ(std::ranges::count(plain.required_features, abi::kGpuEarlyStart), 0);
  EXPECT_FALSE(absl::StrContains(plain.code, "griddepcontrol")) << plain.code;
  EXPECT_TRUE(absl::StrContains(plain.code, "ld.global.nc")) << plain.code;
}

TEST(PtxTest, RowsUseWideAccessesAndShufflesAndNothingApproximate) {
  const Graph graph = ParseGraph("input x: f32[4096, 1024]\noutput y = softmax(x)").value();
  for (const char* name : {"sm_80", "sm_90"}) {
    const std::string ptx = Compile(graph, FindTarget(name).value()).value().artifact.code;
    for (const std::string& wanted : std::vector<std::string>{
             absl::StrCat(".target ", name), ".v2.b64", "st.global.v4", "shfl.sync.bfly"}) {
      EXPECT_TRUE(absl::StrContains(ptx, wanted)) << wanted;
    }
    // Without a rounding mode, the assembler would be free to contract.
    for (const char* unwanted : {".approx", ".ftz", ".local", "add.f32", "mul.f32"}) {
      EXPECT_FALSE(absl::StrContains(ptx, unwanted)) << unwanted;
    }
  }
}

}  // namespace
}  // namespace opkiln::testing
