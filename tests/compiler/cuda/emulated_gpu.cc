#include "tests/compiler/cuda/emulated_gpu.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "client/runtime/signature.h"
#include "compiler/compile.h"
#include "compiler/cuda/backend.h"
#include "compiler/fusion/fuse.h"
#include "compiler/passes/pipeline.h"
#include "compiler/plan/launch_plan.h"
#include "tests/compiler/cuda/emulator.h"

namespace opkiln::testing {
namespace {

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

}  // namespace

Machine EmulatedGpu(const Sabotage& sabotage) {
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

}  // namespace opkiln::testing
