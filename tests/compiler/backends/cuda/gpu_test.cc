// The same tests on a real GPU. They fail without one, so they run only when asked for by name.

#include <utility>

#include "abi/artifact_codec.h"
#include "base/status_macros.h"
#include "client/runtime/cuda/host_session.h"
#include "compiler/compile.h"
#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

absl::StatusOr<std::vector<Tensor>> RunOnGpu(const std::string& artifact,
                                             std::vector<Tensor> arguments) {
  const TensorRefs views(arguments);
  auto session = runtime::cuda::HostSession::Create(artifact, views.refs);
  runtime::Status status = session.status();
  if (status.ok()) status = session->Upload();
  if (status.ok()) status = session->Launch().status();
  if (status.ok()) status = session->Download();
  if (!status.ok()) return absl::InternalError(status.message());
  return arguments;
}

Machine Gpu(const std::string& target) {
  return {target, [=](const Graph& graph) -> absl::StatusOr<Runner> {
            OPKILN_ASSIGN_OR_RETURN(const Compilation compiled,
                                    Compile(graph, FindTarget(target).value(), {.verifies = true}));
            return [graph, artifact = abi::EncodeArtifact(compiled.artifact)](
                       std::span<const Tensor> inputs) -> absl::StatusOr<std::vector<Tensor>> {
              OPKILN_ASSIGN_OR_RETURN(auto first, RunOnGpu(artifact, ArgumentsFor(graph, inputs)));
              OPKILN_ASSIGN_OR_RETURN(auto second, RunOnGpu(artifact, ArgumentsFor(graph, inputs)));
              if (first != second) return absl::InternalError("two runs differ");
              return ResultsAmong(graph, inputs, std::move(first));
            };
          }};
}

INSTANTIATE_TEST_SUITE_P(Gpu, MachineTest, ::testing::Values(Gpu("sm_80"), Gpu("sm_90")),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace opkiln::testing
