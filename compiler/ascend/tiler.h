#ifndef OPKILN_COMPILER_ASCEND_TILER_H_
#define OPKILN_COMPILER_ASCEND_TILER_H_

#include <vector>

#include "absl/status/statusor.h"
#include "compiler/ascend/schedule.h"
#include "compiler/target/target.h"

namespace opkiln::ascend {

// The largest tile that fits the buffer, or the target's if that one is legal. There are several if
// the length of the row is dynamic, and each launch then runs one. There are none if the kernel
// reduces both rows and columns, and no tile holds a whole row.
absl::StatusOr<std::vector<Schedule>> ChooseSchedules(const Program& program, const Kernel& kernel,
                                                      const Target& target);

}  // namespace opkiln::ascend

#endif  // OPKILN_COMPILER_ASCEND_TILER_H_
