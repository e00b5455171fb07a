// Schedules kernels for NVIDIA GPUs and lowers them to the code of one thread. A task is a block.

#ifndef OPKILN_COMPILER_BACKENDS_CUDA_BACKEND_H_
#define OPKILN_COMPILER_BACKENDS_CUDA_BACKEND_H_

#include <memory>

#include "compiler/backends/backend.h"

namespace opkiln::cuda {

std::unique_ptr<Backend> NewBackend(const Target& target);

}  // namespace opkiln::cuda

#endif  // OPKILN_COMPILER_BACKENDS_CUDA_BACKEND_H_
