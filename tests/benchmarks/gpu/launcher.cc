// A C interface to the GPU runtime, for compare.py. Errors go to stderr.

#include <iostream>
#include <utility>
#include <vector>

#include "client/runtime/cuda/kernel.h"

using opkiln::runtime::cuda::Kernel;

extern "C" {

// Null on failure.
Kernel* LoadKernel(const char* artifact, size_t size) {
  auto kernel = Kernel::Load({artifact, size});
  if (kernel.ok()) return new Kernel(*std::move(kernel));
  std::cerr << kernel.status().message() << '\n';
  return nullptr;
}

void UnloadKernel(const Kernel* kernel) { delete kernel; }

size_t ScratchBytes(const Kernel* kernel) { return kernel->scratch_bytes(); }

// `buffers` has one pointer per slot.
bool Launch(const Kernel* kernel, void* const* buffers, void* stream, void* scratch,
            opkiln::abi::StepStatus* status) {
  std::vector<opkiln::runtime::TensorRef> tensors;
  for (const opkiln::abi::Argument& argument : kernel->arguments()) {
    tensors.push_back({buffers[tensors.size()], argument.dtype, argument.shape});
  }
  const opkiln::runtime::Status launched = kernel->Launch(tensors, {stream, scratch, status});
  if (!launched.ok()) std::cerr << launched.message() << '\n';
  return launched.ok();
}

}  // extern "C"
