#ifndef OPKILN_COMPILER_BACKENDS_ASCEND_TILER_H_
#define OPKILN_COMPILER_BACKENDS_ASCEND_TILER_H_

#include <vector>

#include "absl/status/statusor.h"
#include "compiler/backends/ascend/schedule.h"
#include "compiler/plan/step_planner.h"
#include "compiler/target/target.h"

namespace opkiln::ascend {

// The largest tile that fits the buffer, or the target's if that one is legal. There are several if
// the length of the row is dynamic, and each launch then runs one. There are none if the kernel
// reduces both rows and columns, and no tile holds a whole row.
//
// It calls `split_into` before it tries any tile, since splitting can reorder the kernel's stores,
// and so change what is live at once.
absl::StatusOr<std::vector<Schedule>> ChooseSchedules(Program& program, const Kernel& kernel,
                                                      const Target& target, SplitInto split_into);

}  // namespace opkiln::ascend

#endif  // OPKILN_COMPILER_BACKENDS_ASCEND_TILER_H_
