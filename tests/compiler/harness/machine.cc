#include "tests/compiler/harness/machine.h"

#include <algorithm>
#include <deque>
#include <memory>
#include <utility>

#include "abi/artifact_codec.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "client/runtime/kernel.h"
#include "client/runtime/thread_pool.h"
#include "compiler/compile.h"
#include "compiler/graph/spelling.h"
#include "compiler/interpreter/interpreter.h"
#include "tests/compiler/harness/guarded_buffer.h"

namespace opkiln::testing {
namespace {

absl::StatusOr<std::vector<Tensor>> Launch(const runtime::Kernel& kernel,
                                           std::vector<Tensor> arguments, Guard guard,
                                           runtime::TaskRunner* runner) {
  std::deque<GuardedBuffer> buffers;
  TensorRefs views(arguments);
  for (const Tensor& tensor : arguments) {
    const std::span<std::byte> bytes = buffers.emplace_back(tensor.bytes.size(), guard).bytes();
    std::ranges::copy(tensor.bytes, bytes.begin());
    views.refs[buffers.size() - 1].data = bytes.data();
  }
  const runtime::Status status = kernel.Launch(views.refs, runner);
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

bool UsesF64(const Graph& graph) {
  return std::ranges::any_of(graph.nodes,
                             [](const Node& n) { return n.type.dtype == DType::kF64; });
}

TensorRefs::TensorRefs(std::span<Tensor> tensors) {
  for (Tensor& tensor : tensors) {
    refs.push_back({tensor.bytes.data(), tensor.type.dtype,
                    sizes_.emplace_back(Sizes(tensor.type.shape)),
                    sizes_.emplace_back(Sizes(tensor.strides))});
  }
}

std::vector<Tensor> ArgumentsFor(const Graph& symbolic, std::span<const Tensor> inputs) {
  DimensionValues values;
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    const Node& input = symbolic.nodes[symbolic.inputs[slot]];
    LearnDimensions(input.type.shape, Sizes(inputs[slot].type.shape), values);
    LearnDimensions(input.attributes.strides, Sizes(inputs[slot].strides), values);
  }
  std::vector<Tensor> arguments(inputs.begin(), inputs.end());
  // Not by BindDimensions, which would refuse what the launch is to refuse.
  for (const Output& output : symbolic.outputs) {
    TensorType type = symbolic.nodes[output.value].type;
    for (Extent& extent : type.shape) extent = std::max<int64_t>(ValueAt(extent, values), 0);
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
  return CheckAt(graph, std::vector<DimensionValues>(1), seed);
}

absl::Status Machine::CheckAt(const Graph& graph, std::span<const DimensionValues> sizes,
                              uint64_t seed) const {
  if (!has_f64 && UsesF64(graph)) {
    const absl::Status refusal = compile(graph).status();
    return absl::IsInvalidArgument(refusal) && absl::StrContains(refusal.message(), "has no f64")
               ? absl::OkStatus()
               : absl::InternalError("f64 is not refused by name: " + refusal.ToString());
  }
  OPKILN_ASSIGN_OR_RETURN(const Runner runner, compile(graph));
  for (const DimensionValues& values : sizes) {
    OPKILN_ASSIGN_OR_RETURN(const Graph bound, BindDimensions(graph, values));
    const std::vector<Tensor> inputs = RandomInputs(bound, seed);
    const absl::StatusOr<std::vector<Tensor>> results = runner(inputs);
    const absl::Status status =
        results.ok() ? CheckResults(bound, inputs, *results) : results.status();
    OPKILN_RETURN_IF_ERROR(
        values.empty() ? status
                       : Within(absl::StrJoin(values, ", ", absl::PairFormatter("=")), status));
  }
  return absl::OkStatus();
}

Machine CpuMachine(std::string name, const Target& target) {
  return {std::move(name), [target](const Graph& graph) -> absl::StatusOr<Runner> {
            OPKILN_ASSIGN_OR_RETURN(const Compilation compiled,
                                    Compile(graph, target, {.verifies = true}));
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
  // The two differ only in bf16 products, and AVX2 covers those that widen.
  if (__builtin_cpu_supports("x86-64-v4") && __builtin_cpu_supports("avx512bf16"))
    wide = FindTarget("x86-64-v4-bf16").value();
  if (__builtin_cpu_supports("x86-64-v4"))
    return {CpuMachine("Avx2", avx2), CpuMachine("Avx512", wide)};
  wide.name = avx2.name;
  wide.processor = avx2.processor;
  wide.features = avx2.features;
  wide.has_scale = avx2.has_scale;
  wide.has_i16_pairs = false;  // That instruction takes one register.
  return {CpuMachine("Avx2", avx2), CpuMachine("Avx512Schedules", wide)};
}

}  // namespace opkiln::testing
