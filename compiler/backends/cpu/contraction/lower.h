#ifndef OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_LOWER_H_
#define OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_LOWER_H_

#include "compiler/backends/cpu/contraction/schedule.h"
#include "compiler/plan/step.h"

namespace opkiln::cpu {

// One for each form of schedule.
Step LowerOuterProducts(Program& program, const Kernel& kernel,
                        const ContractionSchedule& schedule);
Step LowerDotProducts(Program& program, const Kernel& kernel, const ContractionSchedule& schedule);

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_LOWER_H_
