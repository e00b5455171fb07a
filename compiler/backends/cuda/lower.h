#ifndef OPKILN_COMPILER_BACKENDS_CUDA_LOWER_H_
#define OPKILN_COMPILER_BACKENDS_CUDA_LOWER_H_

#include "compiler/backends/cuda/schedule.h"
#include "compiler/kernel/kernel.h"
#include "compiler/plan/step.h"

namespace opkiln::cuda {

// The code of one thread. The kernel must have been split into PartCount parts.
Step Lower(Program& program, const Kernel& kernel, const Schedule& schedule);

}  // namespace opkiln::cuda

#endif  // OPKILN_COMPILER_BACKENDS_CUDA_LOWER_H_
