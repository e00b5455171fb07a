#ifndef OPKILN_COMPILER_CUDA_LOWER_H_
#define OPKILN_COMPILER_CUDA_LOWER_H_

#include "compiler/cuda/schedule.h"
#include "compiler/fusion/kernel.h"
#include "compiler/plan/step.h"

namespace opkiln::cuda {

// The code of one thread. The kernel must have been split into PartCount parts.
LoweredStep Lower(const Program& program, const Kernel& kernel, const Schedule& schedule);

}  // namespace opkiln::cuda

#endif  // OPKILN_COMPILER_CUDA_LOWER_H_
