#ifndef OPKILN_COMPILER_CPU_LOWER_H_
#define OPKILN_COMPILER_CPU_LOWER_H_

#include "compiler/cpu/schedule.h"
#include "compiler/fusion/kernel.h"
#include "compiler/plan/step.h"

namespace opkiln::cpu {

// If the schedule tiles combined axes, the kernel must have been split into as many parts.
LoweredStep Lower(const Program& program, const Kernel& kernel, const Schedule& schedule);

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_CPU_LOWER_H_
