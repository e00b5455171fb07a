#include "client/runtime/cuda/kernel.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <numeric>
#include <utility>

#include "abi/gpu_features.h"
#include "client/runtime/artifact.h"

namespace opkiln::runtime::cuda {
namespace {

// CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
constexpr LaunchAttribute kStartEarly = {.id = 6, .value = {1}};

bool MayStartEarly(const Driver& driver, const abi::Artifact& artifact) {
  constexpr int kFirstToCaptureIt = 12030;  // CUDA 12.3
  int version = 0;
  return std::ranges::count(artifact.required_features, abi::kGpuEarlyStart) > 0 &&
         driver.get_version(&version) == 0 && version >= kFirstToCaptureIt;
}

bool IsAligned(const void* pointer, uint64_t alignment) {
  return reinterpret_cast<uintptr_t>(pointer) % alignment == 0;
}

}  // namespace

Kernel::Kernel(const Driver& driver, Signature signature, abi::Size scratch_bytes)
    : driver_(&driver), signature_(std::move(signature)), scratch_bytes_(scratch_bytes) {}

Result<Kernel> Kernel::Load(std::string_view artifact, std::vector<std::string> argument_names) {
  Result<abi::Artifact> parts = ReadArtifact(artifact);
  if (!parts.ok()) return parts.status();
  if (abi::DeviceOf(parts->target) != abi::Device::kCuda) {
    return Status(StatusCode::kUnsupported,
                  "the kernel is compiled for " + parts->target + ", not for a GPU");
  }
  const Result<Driver>& driver = Driver::Get();
  if (!driver.ok()) return driver.status();
  Kernel kernel(*driver, Signature(*parts, std::move(argument_names)), parts->scratch_bytes);
  if (parts->steps.empty()) return kernel;
  kernel.starts_early_ = MayStartEarly(*driver, *parts);

  const std::string action = "load the " + parts->target + " kernel on this GPU";
  Handle module = nullptr;
  // A cubin is for one generation of GPUs, and for drivers as new as its assembler.
  const bool is_loaded =
      !parts->cubin.empty() && driver->load_module(&module, parts->cubin.data()) == 0;
  Status status =
      driver->Check(is_loaded ? 0 : driver->load_module(&module, parts->code.c_str()), action);
  if (!status.ok()) return status;
  kernel.module_.reset(module);
  for (abi::Step& plan : parts->steps) {
    Handle function = nullptr;
    status = driver->Check(driver->get_function(&function, module, plan.symbol.c_str()), action);
    if (!status.ok()) return status;
    kernel.steps_.push_back({function, std::move(plan)});
  }
  return kernel;
}

Handle Kernel::FindFunction(const char* symbol) const {
  Handle function = nullptr;
  const bool exists = module_ && driver_->get_function(&function, module_.get(), symbol) == 0;
  return exists ? function : nullptr;
}

Status Kernel::Check(std::span<const TensorRef> tensors, const LaunchContext& context,
                     FormulaValues& values) const {
  if (Status status = signature_.Check(tensors, values); !status.ok()) return status;
  for (const Step& step : steps_) {
    if (abi::ValueOf(step.plan.task_count, values) > std::numeric_limits<int32_t>::max()) {
      return {StatusCode::kUnsupported, "the kernel has more blocks than a GPU can launch"};
    }
  }
  for (size_t slot = 0; slot < tensors.size(); ++slot) {
    const size_t bytes = ByteSize(tensors[slot]);
    const uint64_t alignment = bytes == 0 ? 1 : std::gcd(abi::kGpuAlignment, bytes);
    if (!IsAligned(tensors[slot].data, alignment)) {
      return {StatusCode::kBadArgument, signature_.Describe(slot) +
                                            " must start on a multiple of " +
                                            std::to_string(alignment) + " bytes"};
    }
  }
  if (scratch_bytes(values) > 0 &&
      (context.scratch == nullptr || !IsAligned(context.scratch, abi::kScratchAlignment))) {
    return {StatusCode::kBadArgument, "the launch needs aligned scratch memory"};
  }
  if (context.status == nullptr)
    return {StatusCode::kBadArgument, "the launch needs a status word"};
  return {};
}

Status Kernel::Launch(std::span<const TensorRef> tensors, const LaunchContext& context) const {
  FormulaValues values;
  if (Status status = Check(tensors, context, values); !status.ok()) return status;
  thread_local std::vector<void*> pointers;
  thread_local std::vector<void*> parameters;
  for (const auto& [function, plan] : steps_) {
    const int64_t blocks = abi::ValueOf(plan.task_count, values);
    if (blocks == 0) continue;
    pointers.clear();
    for (const abi::Binding& binding : plan.bindings) {
      pointers.push_back(
          ParameterFor(binding, tensors, values, static_cast<std::byte*>(context.scratch)));
    }
    pointers.push_back(context.status);
    parameters.clear();
    for (void*& pointer : pointers) parameters.push_back(static_cast<void*>(&pointer));
    const LaunchConfig config = {.blocks = {static_cast<unsigned>(blocks), 1, 1},
                                 .threads = {plan.block_threads, 1, 1},
                                 .stream = context.stream,
                                 .attributes = &kStartEarly,
                                 .attribute_count = starts_early_ ? 1U : 0U};
    const int result = driver_->launch_kernel(&config, function, parameters.data(), nullptr);
    if (result != 0) return driver_->Check(result, "launch the kernel");
  }
  return {};
}

}  // namespace opkiln::runtime::cuda
