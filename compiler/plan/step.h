// What a back end makes of a kernel.

#ifndef OPKILN_COMPILER_PLAN_STEP_H_
#define OPKILN_COMPILER_PLAN_STEP_H_

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/fusion/kernel.h"
#include "compiler/loop/builder.h"
#include "compiler/loop/loop_ir.h"

namespace opkiln {

struct LoweredStep {
  loop::Function function;
  // The function numbers its buffers by first use, so equal kernels over other buffers share code.
  std::vector<BufferId> buffers;
  std::vector<BufferId> written;
  int64_t task_count = 1;
  int64_t task_cost = 1;
  int64_t thread_scratch_bytes = 0;
  std::string schedule;  // For people.

  // The pointer to a buffer, which is added to `buffers` if it is new.
  loop::Value PointerTo(loop::Builder& builder, const Program& program, BufferId buffer);
};

// Prepares for `parts` tasks that each reduce a share of the combined axes: the kernel's combining
// stores now write part p's results at p times the number of results in new scratch buffers.
// Returns the kernel that joins the parts, in a fixed order, into the original buffers.
Kernel SplitCombinations(Program& program, Kernel& kernel, int64_t parts);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PLAN_STEP_H_
