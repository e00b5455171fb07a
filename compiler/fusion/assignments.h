#ifndef OPKILN_COMPILER_FUSION_ASSIGNMENTS_H_
#define OPKILN_COMPILER_FUSION_ASSIGNMENTS_H_

#include <span>
#include <vector>

#include "compiler/kernel/kernel.h"

namespace opkiln {

struct StagedAssignment {
  BufferId old_contents = 0;  // The input's argument.
  BufferId new_contents = 0;  // Scratch, so far.
  // If the new contents are the old ones after some scatters, the result of each. It is written by
  // a CopyKernel from the one before, and then by the scatter.
  std::vector<BufferId> updated;
  // Of an input that has strides.
  Shape shape;
  Shape strides;
};

Kernel CopyKernel(const Program& program, BufferId from, BufferId to);

// Moves each assigned value into its input's own memory where no read could see the difference.
// Otherwise, as for x = transpose(x), appends a kernel that copies it there.
void PlaceAssignments(Program& program, std::span<const StagedAssignment> assignments);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_FUSION_ASSIGNMENTS_H_
