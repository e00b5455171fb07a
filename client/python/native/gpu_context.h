// What the process keeps for each GPU and CUDA context. None of it is ever freed: a CUDA graph may
// have captured it, and freeing would wait for the device. All functions are thread-safe.

#ifndef OPKILN_CLIENT_PYTHON_NATIVE_GPU_CONTEXT_H_
#define OPKILN_CLIENT_PYTHON_NATIVE_GPU_CONTEXT_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "abi/artifact.h"
#include "client/runtime/cuda/driver.h"
#include "client/runtime/status.h"

namespace opkiln::python {

// The best target that this GPU runs. kUnsupported if there is none, or no such GPU.
runtime::Result<std::string> GpuTarget(int gpu);

// kKernelFailed, once, if a kernel has failed on any GPU. It does not wait for those that run.
runtime::Status TakeGpuFailure();

// While it lives, the thread's context is on the GPU: the caller's own if that is, and otherwise
// the primary one. A new thread, such as autograd's, has none.
class GpuContext {
 public:
  explicit GpuContext(int gpu);
  GpuContext(const GpuContext&) = delete;
  GpuContext& operator=(const GpuContext&) = delete;
  ~GpuContext();

  // The other members require that this is ok.
  const runtime::Status& status() const { return status_; }

  const runtime::cuda::Driver& driver() const { return *driver_; }
  // Unlike a context's handle, this is never reused.
  uint64_t id() const { return id_; }
  // In host memory that the GPU can write, so reading it needs no copy and no wait.
  abi::StepStatus* status_word() const { return status_word_; }

  // Runs set-up that no replay needs, and that a capture on any thread would otherwise forbid.
  runtime::Status OutsideCapture(const std::function<runtime::Status()>& set_up) const;

  // Queues a copy to the device. The words travel as a kernel's parameters, so a CUDA graph keeps
  // them, where it would keep only the address of a copy's source.
  runtime::Status Store(std::span<const uint64_t> words, void* to,
                        runtime::cuda::Handle stream) const;

 private:
  runtime::Status Enter(int gpu);

  const runtime::cuda::Driver* driver_ = nullptr;
  bool is_pushed_ = false;
  uint64_t id_ = 0;
  abi::StepStatus* status_word_ = nullptr;
  runtime::cuda::Handle store_function_ = nullptr;
  runtime::Status status_;
};

}  // namespace opkiln::python

#endif  // OPKILN_CLIENT_PYTHON_NATIVE_GPU_CONTEXT_H_
