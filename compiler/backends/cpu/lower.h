#ifndef OPKILN_COMPILER_BACKENDS_CPU_LOWER_H_
#define OPKILN_COMPILER_BACKENDS_CPU_LOWER_H_

#include "compiler/backends/cpu/schedule.h"
#include "compiler/kernel/kernel.h"
#include "compiler/plan/step.h"

namespace opkiln::cpu {

// If the schedule tiles split axes, the kernel must have been split into as many parts.
Step Lower(Program& program, const Kernel& kernel, const Schedule& schedule);

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_LOWER_H_
