// How much of a kernel one task takes.

#ifndef OPKILN_COMPILER_BACKENDS_CPU_TILES_H_
#define OPKILN_COMPILER_BACKENDS_CPU_TILES_H_

#include "absl/status/status.h"
#include "compiler/backends/cpu/schedule.h"
#include "compiler/target/target.h"

namespace opkiln::cpu {

// The tile for a schedule that is otherwise complete. It never depends on the thread count.
Shape ChooseTile(Program& program, const Kernel& kernel, const Target& target,
                 const Schedule& schedule);

// Gives the schedule the target's tile, which is over `kernel.shape`, and unrolls less if it must.
// An axis that one task has to walk in order stays whole. INVALID_ARGUMENT says what does not fit.
absl::Status ImposeTile(const Kernel& kernel, const Target& target, Schedule& schedule);

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_TILES_H_
