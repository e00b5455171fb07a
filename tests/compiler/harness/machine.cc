#include "tests/compiler/harness/machine.h"

#include <algorithm>
#include <deque>
#include <memory>
#include <utility>

#include "abi/artifact_codec.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "client/runtime/kernel.h"
#include "client/runtime/thread_pool.h"
#include "compiler/compile.h"
#include "compiler/interpreter/interpreter.h"
#include "tests/compiler/harness/guarded_buffer.h"

namespace opkiln::testing {
namespace {

absl::StatusOr<std::vector<Tensor>> Launch(const runtime::Kernel& kernel,
                                           std::vector<Tensor> arguments, Guard guard,
                                           runtime::TaskRunner* runner) {
  std::deque<GuardedBuffer> buffers;
  std::deque<std::vector<int64_t>> shapes;
  std::vector<runtime::TensorRef> refs;
  for (const Tensor& tensor : arguments) {
    const std::span<std::byte> bytes = buffers.emplace_back(tensor.bytes.size(), guard).bytes();
    std::ranges::copy(tensor.bytes, bytes.begin());
    refs.push_back(
        {bytes.data(), tensor.type.dtype, shapes.emplace_back(Sizes(tensor.type.shape))});
  }
  const runtime::Status status = kernel.Launch(refs, runner);
  if (!status.ok()) return absl::InvalidArgumentError(status.message());
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::ranges::copy(buffers[i].bytes(), arguments[i].bytes.begin());
  }
  return arguments;
}

absl::StatusOr<std::vector<Tensor>> LaunchTwice(const runtime::Kernel& kernel, const Graph& graph,
                                                std::span<const Tensor> inputs) {
  static auto* const pool = new runtime::ThreadPool(3);
  const std::vector<Tensor> before = ArgumentsFor(graph, inputs);
  OPKILN_ASSIGN_OR_RETURN(auto alone, Launch(kernel, before, Guard::kAfter, nullptr));
  OPKILN_ASSIGN_OR_RETURN(auto shared, Launch(kernel, before, Guard::kBefore, pool));
  if (alone != shared) return absl::InternalError("the results depend on threads or alignment");
  return ResultsAmong(graph, inputs, std::move(alone));
}

}  // namespace

std::vector<Tensor> ArgumentsFor(const Graph& graph, std::span<const Tensor> inputs) {
  std::vector<Tensor> arguments(inputs.begin(), inputs.end());
  for (const Output& output : graph.outputs) {
    const TensorType& type = graph.nodes[output.value].type;
    const size_t size = ElementCount(type.shape).value() * ByteWidth(type.dtype);
    arguments.push_back({type, std::vector(size, std::byte{0xff})});
  }
  return arguments;
}

absl::StatusOr<std::vector<Tensor>> ResultsAmong(const Graph& graph, std::span<const Tensor> inputs,
                                                 std::vector<Tensor> arguments) {
  std::vector<Tensor> results(arguments.begin() + std::ssize(inputs), arguments.end());
  for (const Assignment& assignment : graph.assignments) {
    const auto slot = std::ranges::find(graph.inputs, assignment.input) - graph.inputs.begin();
    results.push_back(std::exchange(arguments[slot], inputs[slot]));
  }
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    if (arguments[slot] != inputs[slot])
      return absl::InternalError(absl::StrCat("input ", slot, " changed"));
  }
  return results;
}

absl::StatusOr<std::vector<Tensor>> Machine::Run(const Graph& graph,
                                                 std::span<const Tensor> inputs) const {
  OPKILN_ASSIGN_OR_RETURN(const Runner runner, compile(graph));
  return runner(inputs);
}

absl::Status Machine::Check(const Graph& graph, uint64_t seed) const {
  const std::vector<Tensor> inputs = RandomInputs(graph, seed);
  OPKILN_ASSIGN_OR_RETURN(const std::vector<Tensor> results, Run(graph, inputs));
  return CheckResults(graph, inputs, results);
}

Machine CpuMachine(std::string name, const Target& target) {
  return {std::move(name), [target](const Graph& graph) -> absl::StatusOr<Runner> {
            OPKILN_ASSIGN_OR_RETURN(const Compilation compiled, Compile(graph, target));
            auto loaded = runtime::Kernel::Load(abi::EncodeArtifact(compiled.artifact));
            if (!loaded.ok()) return absl::InternalError(loaded.status().message());
            const auto kernel = std::make_shared<runtime::Kernel>(*std::move(loaded));
            return [kernel, graph](std::span<const Tensor> inputs) {
              return LaunchTwice(*kernel, graph, inputs);
            };
          }};
}

std::vector<Machine> CpuMachines() {
  const Target avx2 = FindTarget("x86-64-v3").value();
  Target wide = FindTarget("x86-64-v4").value();
  if (__builtin_cpu_supports("x86-64-v4"))
    return {CpuMachine("Avx2", avx2), CpuMachine("Avx512", wide)};
  wide.name = avx2.name;
  wide.processor = avx2.processor;
  wide.features = avx2.features;
  return {CpuMachine("Avx2", avx2), CpuMachine("Avx512Schedules", wide)};
}

}  // namespace opkiln::testing
