// Which GPUs can run kernels, and the CUDA context of a launch. All functions are thread-safe.

#ifndef OPKILN_PYTHON_NATIVE_GPU_CONTEXT_H_
#define OPKILN_PYTHON_NATIVE_GPU_CONTEXT_H_

#include <cstdint>
#include <functional>
#include <string>

#include "client/runtime/cuda/driver.h"
#include "client/runtime/status.h"

namespace opkiln::python {

using runtime::Result;
using runtime::Status;
using runtime::StatusCode;
using runtime::cuda::Driver;
using runtime::cuda::Handle;

// The best target that this GPU runs. kUnsupported if there is none, or no such GPU.
Result<std::string> GpuTarget(int gpu);

// While it lives, the thread's context is on the GPU: the caller's own if that is, and otherwise
// the primary one. A new thread, such as autograd's, has none.
class GpuContext {
 public:
  explicit GpuContext(int gpu);
  GpuContext(const GpuContext&) = delete;
  GpuContext& operator=(const GpuContext&) = delete;
  ~GpuContext();

  // The other members require that this is ok.
  const Status& status() const { return status_; }

  const Driver& driver() const { return *driver_; }
  // Unlike a context's handle, this is never reused.
  uint64_t id() const { return id_; }
  int gpu() const { return gpu_; }

  // Runs set-up that no replay needs, and that a capture on any thread would otherwise forbid.
  Status OutsideCapture(const std::function<Status()>& set_up) const;

  // Runs such set-up in the GPU's primary context, which outlives any that a caller has made.
  Status InPrimaryContext(const std::function<Status()>& set_up) const;

 private:
  Status Enter();

  int gpu_;
  const Driver* driver_ = nullptr;
  bool is_pushed_ = false;
  uint64_t id_ = 0;
  Handle primary_context_ = nullptr;
  Status status_;
};

}  // namespace opkiln::python

#endif  // OPKILN_PYTHON_NATIVE_GPU_CONTEXT_H_
