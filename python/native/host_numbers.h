// Passes numbers from the host to a GPU's memory. All functions are thread-safe.

#ifndef OPKILN_PYTHON_NATIVE_HOST_NUMBERS_H_
#define OPKILN_PYTHON_NATIVE_HOST_NUMBERS_H_

#include <cstdint>
#include <span>

#include "client/runtime/cuda/kernel.h"
#include "python/native/gpu_context.h"

namespace opkiln::python {

// The function that `StoreWords` needs: the one in the kernel's cubin, or else one that the driver
// compiles once for each context.
Result<Handle> FindStoreWords(const GpuContext& context, const runtime::cuda::Kernel& kernel);

// Queues a copy to the device. The words travel as a kernel's parameters, so a CUDA graph keeps
// them, where it would keep only the address of a copy's source.
Status StoreWords(const GpuContext& context, Handle function, std::span<const uint64_t> words,
                  void* to, Handle stream);

}  // namespace opkiln::python

#endif  // OPKILN_PYTHON_NATIVE_HOST_NUMBERS_H_
