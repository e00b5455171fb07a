#ifndef OPKILN_COMPILER_BACKENDS_CPU_ATTENTION_LOWER_H_
#define OPKILN_COMPILER_BACKENDS_CPU_ATTENTION_LOWER_H_

#include "compiler/backends/cpu/attention/schedule.h"
#include "compiler/plan/step.h"

namespace opkiln::cpu {

Step LowerAttention(Program& program, const Kernel& kernel, const AttentionSchedule& schedule);

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_ATTENTION_LOWER_H_
