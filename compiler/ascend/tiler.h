#ifndef OPKILN_COMPILER_ASCEND_TILER_H_
#define OPKILN_COMPILER_ASCEND_TILER_H_

#include <optional>

#include "absl/status/statusor.h"
#include "compiler/ascend/schedule.h"
#include "compiler/target/target.h"

namespace opkiln::ascend {

// The largest tile that fits the buffer, or the target's if that one is legal. Nothing if the
// kernel reduces both rows and columns, and no tile holds a whole row.
absl::StatusOr<std::optional<Schedule>> ChooseSchedule(const Program& program, const Kernel& kernel,
                                                       const Target& target);

}  // namespace opkiln::ascend

#endif  // OPKILN_COMPILER_ASCEND_TILER_H_
