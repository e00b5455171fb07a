#ifndef OPKILN_COMPILER_BACKENDS_ASCEND_LOWER_H_
#define OPKILN_COMPILER_BACKENDS_ASCEND_LOWER_H_

#include "compiler/backends/ascend/builder.h"
#include "compiler/backends/ascend/schedule.h"

namespace opkiln::ascend {

// The code of one core. If the schedule splits the split axes, part p of a reducing store goes
// p times `part_pitch` elements into its buffer.
Draft Lower(const Program& program, const Kernel& kernel, const Schedule& schedule,
            const Extent& part_pitch = 0);

}  // namespace opkiln::ascend

#endif  // OPKILN_COMPILER_BACKENDS_ASCEND_LOWER_H_
