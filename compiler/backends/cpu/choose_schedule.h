#ifndef OPKILN_COMPILER_BACKENDS_CPU_CHOOSE_SCHEDULE_H_
#define OPKILN_COMPILER_BACKENDS_CPU_CHOOSE_SCHEDULE_H_

#include "absl/status/statusor.h"
#include "compiler/backends/cpu/schedule.h"
#include "compiler/target/target.h"

namespace opkiln::cpu {

// Fails only for a tile that the target asks for and this kernel cannot have.
absl::StatusOr<Schedule> ChooseSchedule(Program& program, const Kernel& kernel,
                                        const Target& target);

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_CHOOSE_SCHEDULE_H_
