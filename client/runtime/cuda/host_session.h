#ifndef OPKILN_CLIENT_RUNTIME_CUDA_HOST_SESSION_H_
#define OPKILN_CLIENT_RUNTIME_CUDA_HOST_SESSION_H_

#include <chrono>
#include <span>
#include <string_view>
#include <vector>

#include "client/runtime/cuda/kernel.h"

namespace opkiln::runtime::cuda {

// Runs a GPU kernel on tensors in the CPU's memory, for programs that have no CUDA code of their
// own. It makes the first GPU's primary context current, and is for the thread that created it.
class HostSession {
 public:
  // `tensors` are by slot, and their memory must outlive the session.
  static Result<HostSession> Create(std::string_view artifact, std::span<const TensorRef> tensors);

  // Copies all tensors to the device.
  Status Upload();
  // Waits for the kernel, and returns the time that it took on the device.
  Result<std::chrono::nanoseconds> Launch();
  // Copies all tensors back.
  Status Download();

 private:
  HostSession(const Driver& driver, Kernel kernel, std::span<const TensorRef> tensors);

  Status Allocate(const FormulaValues& values);

  const Driver* driver_;
  Kernel kernel_;
  std::vector<TensorRef> on_host_;
  std::vector<TensorRef> on_device_;
  LaunchContext context_;
  OwnedHandle<&Driver::destroy_event> start_, end_;
  std::vector<OwnedHandle<&Driver::free>> memory_;
};

}  // namespace opkiln::runtime::cuda

#endif  // OPKILN_CLIENT_RUNTIME_CUDA_HOST_SESSION_H_
