#ifndef OPKILN_COMPILER_BACKENDS_CPU_CHOOSE_SCHEDULE_H_
#define OPKILN_COMPILER_BACKENDS_CPU_CHOOSE_SCHEDULE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "compiler/backends/cpu/schedule.h"
#include "compiler/target/target.h"

namespace opkiln::cpu {

// Fails only for a tile that the target asks for and this kernel cannot have.
absl::StatusOr<Schedule> ChooseSchedule(Program& program, const Kernel& kernel,
                                        const Target& target);

// Adds to that schedule, if only a launch knows how long the rows are. A launch runs one of them.
std::vector<Schedule> WithSchedulesForShortRows(Program& program, const Kernel& kernel,
                                                const Target& target, Schedule general);

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_CHOOSE_SCHEDULE_H_
