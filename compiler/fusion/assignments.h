#ifndef OPKILN_COMPILER_FUSION_ASSIGNMENTS_H_
#define OPKILN_COMPILER_FUSION_ASSIGNMENTS_H_

#include <span>

#include "compiler/kernel/kernel.h"

namespace opkiln {

struct StagedAssignment {
  BufferId old_contents = 0;  // The input's argument.
  BufferId new_contents = 0;  // Scratch, so far.
};

// Moves each assigned value into its input's own memory where no read could see the difference.
// Otherwise, as for x = transpose(x), appends a kernel that copies it there.
void PlaceAssignments(Program& program, std::span<const StagedAssignment> assignments);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_FUSION_ASSIGNMENTS_H_
