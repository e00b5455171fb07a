// What a back end makes of a kernel.

#ifndef OPKILN_COMPILER_PLAN_STEP_H_
#define OPKILN_COMPILER_PLAN_STEP_H_

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/fusion/kernel.h"
#include "compiler/loop/builder.h"
#include "compiler/loop/loop_ir.h"

namespace opkiln {

// A buffer's address, or a size that only the launch knows.
using Parameter = std::variant<BufferId, Extent>;

// All of a step but its code.
struct StepPlan {
  // The function numbers these by first use, so equal kernels over other buffers share code.
  std::vector<Parameter> parameters;
  std::vector<BufferId> written;
  Extent task_count = 1;
  Extent task_cost = 1;
  Extent thread_scratch_bytes;
  std::string schedule;  // For people.
};

struct LoweredStep : StepPlan {
  loop::Function function;
};

// Turns the kernel's combining stores to scratch buffers that hold `parts` of them, `pitch`
// elements apart. Returns the kernel that joins those.
Kernel SplitCombinations(Program& program, Kernel& kernel, const Extent& parts,
                         const Extent& pitch);

// Says that this many tasks each reduce a share of the combined axes. Unless that is 1, the
// kernel's combining stores change to scratch buffers, with part p's results at p times their
// number.
using SplitInto = absl::FunctionRef<void(const Extent& parts)>;

// Lowers each kernel in turn with `lower`, which must first call its SplitInto. A split kernel is
// followed by one that joins the parts in a fixed order, and which may be split in its turn.
absl::StatusOr<std::vector<LoweredStep>> LowerEachKernel(
    Program& program,
    absl::FunctionRef<absl::StatusOr<LoweredStep>(const Kernel&, SplitInto)> lower);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PLAN_STEP_H_
