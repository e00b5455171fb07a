#include "tests/compiler/backends/cuda/emulated_gpu.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "client/runtime/signature.h"
#include "compiler/compile.h"
#include "tests/compiler/backends/cuda/emulator.h"

namespace opkiln::testing {
namespace {

// Follows the artifact's own launch plan, so its order and its reuse of scratch are tested too.
absl::Status RunPlan(const Compilation& compiled, std::span<Tensor> arguments) {
  const auto& [artifact, stages, functions] = compiled;
  runtime::FormulaValues values;
  const runtime::Status fits =
      runtime::Signature(artifact).Check(TensorRefs(arguments).refs, values);
  if (!fits.ok()) return absl::InternalError(fits.message());

  std::vector scratch(abi::ValueOf(artifact.scratch_bytes, values) + abi::kIdleReadBytes,
                      std::byte{0xff});
  // Apart from the scratch, or reading it would count as reading what the step writes.
  std::vector idle_reads(abi::kIdleReadBytes, std::byte{0xff});
  for (const abi::Step& step : artifact.steps) {
    std::vector<EmulatedParameter> parameters;
    for (const auto [kind, size] : step.bindings) {
      const int64_t position = abi::ValueOf(size, values);
      EmulatedParameter& parameter = parameters.emplace_back(scratch, position);
      if (kind == abi::Binding::Kind::kScratch)
        parameter.memory = parameter.memory.subspan(position);
      if (kind == abi::Binding::Kind::kArgument)
        parameter.memory =
            arguments[position].bytes.empty() ? idle_reads : arguments[position].bytes;
    }
    const auto named = std::ranges::find(functions, step.symbol, &NamedFunction::symbol);
    OPKILN_RETURN_IF_ERROR(Emulate(std::get<loop::Function>(named->function),
                                   abi::ValueOf(step.task_count, values), parameters));
  }
  return absl::OkStatus();
}

}  // namespace

Machine EmulatedGpu(const Sabotage& sabotage) {
  return {"Sm90", [=](const Graph& graph) -> absl::StatusOr<Runner> {
            const Target target = FindTarget("sm_90").value();
            OPKILN_ASSIGN_OR_RETURN(Compilation compiled,
                                    Compile(graph, target, {.verifies = true}));
            if (sabotage) sabotage(std::get<loop::Function>(compiled.functions.front().function));
            return [=](std::span<const Tensor> inputs) -> absl::StatusOr<std::vector<Tensor>> {
              std::vector<Tensor> arguments = ArgumentsFor(graph, inputs);
              OPKILN_RETURN_IF_ERROR(RunPlan(compiled, arguments));
              return ResultsAmong(graph, inputs, std::move(arguments));
            };
          }};
}

}  // namespace opkiln::testing
