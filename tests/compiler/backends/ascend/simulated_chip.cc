#include "tests/compiler/backends/ascend/simulated_chip.h"

#include <utility>
#include <variant>

#include "abi/artifact_codec.h"
#include "base/status_macros.h"
#include "compiler/compile.h"
#include "compiler/interpreter/interpreter.h"

namespace opkiln::testing {

absl::StatusOr<abi::Artifact> CompileForAscend(const Graph& graph, std::vector<int64_t> tile) {
  Target target = FindTarget("ascend-910b").value();
  target.tile = std::move(tile);
  OPKILN_ASSIGN_OR_RETURN(const Compilation compiled, Compile(graph, target, {.verifies = true}));
  return std::get<abi::Artifact>(abi::DecodeArtifact(abi::EncodeArtifact(compiled.artifact)));
}

runtime::Result<runtime::ascend::Usage> SimulateOnce(const Graph& graph,
                                                     const abi::Artifact& artifact) {
  std::vector<Tensor> arguments = ArgumentsFor(graph, RandomInputs(graph, /*seed=*/0));
  return runtime::ascend::Simulate(artifact, TensorRefs(arguments).refs);
}

Machine SimulatedAscend(const std::vector<int64_t>& tile) {
  const auto compile = [tile](const Graph& graph) -> absl::StatusOr<Runner> {
    OPKILN_ASSIGN_OR_RETURN(const abi::Artifact artifact, CompileForAscend(graph, tile));
    return [=](std::span<const Tensor> inputs) -> absl::StatusOr<std::vector<Tensor>> {
      std::vector<Tensor> arguments = ArgumentsFor(graph, inputs);
      const auto usage = runtime::ascend::Simulate(artifact, TensorRefs(arguments).refs);
      if (!usage.ok()) return absl::InvalidArgumentError(usage.status().message());
      return ResultsAmong(graph, inputs, std::move(arguments));
    };
  };
  return {.name = "Ascend910B", .compile = compile, .has_f64 = false};
}

}  // namespace opkiln::testing
