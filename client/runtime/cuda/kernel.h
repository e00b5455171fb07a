// Loads and launches artifacts for NVIDIA GPUs.

#ifndef OPKILN_CLIENT_RUNTIME_CUDA_KERNEL_H_
#define OPKILN_CLIENT_RUNTIME_CUDA_KERNEL_H_

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "abi/artifact.h"
#include "client/runtime/cuda/driver.h"
#include "client/runtime/signature.h"
#include "client/runtime/status.h"

namespace opkiln::runtime::cuda {

// What a launch needs beside its tensors. All of it is the caller's, and on the device.
struct LaunchContext {
  Handle stream = nullptr;
  // Kernel::scratch_bytes() bytes, aligned to abi::kScratchAlignment, that no other launch is
  // using.
  void* scratch = nullptr;
  // A kernel that fails writes why here, and one that succeeds writes nothing. So one word, which
  // starts as kOk, can serve many launches and be read when the caller synchronises anyway.
  abi::StepStatus* status = nullptr;
};

// Movable. It belongs to the CUDA context that was current when it was loaded.
class Kernel {
 public:
  // Unless it can use a cubin in the artifact, the driver assembles the PTX now, or finds it in its
  // own cache.
  static Result<Kernel> Load(std::string_view artifact,
                             std::vector<std::string> argument_names = {});

  const std::vector<abi::Argument>& arguments() const { return signature_.arguments(); }
  const Signature& signature() const { return signature_; }
  // A dynamic kernel's depends on the values that its signature gives.
  size_t scratch_bytes(const FormulaValues& values = {}) const {
    return scratch_bytes_ <= 0 && values.empty()
               ? 0
               : abi::ValueOf(scratch_bytes_, values) + abi::kIdleReadBytes;
  }

  // A function of the loaded code, or null.
  Handle FindFunction(const char* symbol) const;

  // Checks the tensors, which are in device memory, and queues the steps on the stream. It neither
  // waits nor allocates device memory, so a CUDA graph can capture it. Thread-safe.
  Status Launch(std::span<const TensorRef> tensors, const LaunchContext& context) const;

 private:
  struct Step {
    Handle function = nullptr;
    abi::Step plan;
  };

  Kernel(const Driver& driver, Signature signature, abi::Size scratch_bytes);

  Status Check(std::span<const TensorRef> tensors, const LaunchContext& context,
               FormulaValues& values) const;

  const Driver* driver_;
  Signature signature_;
  abi::Size scratch_bytes_;
  OwnedHandle<&Driver::unload_module> module_;
  std::vector<Step> steps_;
  bool starts_early_ = false;
};

}  // namespace opkiln::runtime::cuda

#endif  // OPKILN_CLIENT_RUNTIME_CUDA_KERNEL_H_
