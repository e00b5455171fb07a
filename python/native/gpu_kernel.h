// opkiln._native.GpuKernel.

#ifndef OPKILN_PYTHON_NATIVE_GPU_KERNEL_H_
#define OPKILN_PYTHON_NATIVE_GPU_KERNEL_H_

#include <nanobind/nanobind.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "client/runtime/cuda/kernel.h"
#include "python/native/binder.h"
#include "python/native/gpu_context.h"

namespace opkiln::python {

// An artifact, which is loaded into each context that launches it and then stays there. Making one
// needs no driver. Thread-safe; the public members require the GIL, and _native.pyi describes them.
class GpuKernel {
 public:
  GpuKernel(const nanobind::bytes& artifact, std::vector<std::string> names,
            std::vector<size_t> slots, std::string name);

  void Load(int gpu);
  void Launch(const nanobind::list& inputs, const nanobind::callable& allocate, int gpu,
              uintptr_t stream, nanobind::handle allocate_scratch, bool holds_arguments);

 private:
  // Never freed, since a CUDA graph may outlive this object.
  struct Loaded {
    runtime::cuda::Kernel kernel;
    Handle store_words;  // Null if no argument is a scalar.
    abi::StepStatus* status_word;
  };

  // Raises if the context is not ok, or the driver refuses the code.
  const Loaded& LoadedIn(const GpuContext& context);
  Result<const Loaded*> LoadInto(const GpuContext& context) const;

  std::string name_;
  std::string artifact_;
  std::vector<std::string> names_;
  runtime::Signature signature_;
  Binder binder_;
  std::mutex mutex_;
  std::map<uint64_t, const Loaded*> loaded_;  // By context. Guarded by mutex_.
};

}  // namespace opkiln::python

#endif  // OPKILN_PYTHON_NATIVE_GPU_KERNEL_H_
