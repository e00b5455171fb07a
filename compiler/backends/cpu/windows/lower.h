#ifndef OPKILN_COMPILER_BACKENDS_CPU_WINDOWS_LOWER_H_
#define OPKILN_COMPILER_BACKENDS_CPU_WINDOWS_LOWER_H_

#include "compiler/backends/cpu/windows/schedule.h"
#include "compiler/plan/step.h"

namespace opkiln::cpu {

Step LowerWindows(Program& program, const Kernel& kernel, const WindowSchedule& schedule);

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_WINDOWS_LOWER_H_
