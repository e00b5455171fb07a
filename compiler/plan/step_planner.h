// Turns each kernel into steps, and splits reductions among tasks, for every back end.

#ifndef OPKILN_COMPILER_PLAN_STEP_PLANNER_H_
#define OPKILN_COMPILER_PLAN_STEP_PLANNER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/plan/step.h"

namespace opkiln {

// How a back end wants the parts of a split reduction.
struct SplitPolicy {
  int64_t part_alignment = 1;  // Each part starts at a multiple of this many bytes.
  bool may_split_joins = true;
};

// Says that this many tasks each reduce a share of the kernel's split axes. Unless that is 1, the
// stores with a combiner change to scratch buffers, with part p's results at p times PartPitch.
using SplitInto = absl::FunctionRef<void(const Extent& parts)>;

// In elements.
Extent PartPitch(Program& program, const Kernel& kernel, const SplitPolicy& policy);

// Must first call its SplitInto. Gives one step, or several of which each launch runs one, or none
// if the kernel is too large for the device.
using KernelLowering =
    absl::FunctionRef<absl::StatusOr<std::vector<Step>>(const Kernel&, SplitInto)>;

// Lowers each kernel in turn. A split kernel is followed by one that joins the parts in a fixed
// order. Gives nothing if a kernel is too large.
absl::StatusOr<std::optional<std::vector<Step>>> PlanSteps(Program& program,
                                                           const SplitPolicy& policy,
                                                           KernelLowering lower);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PLAN_STEP_PLANNER_H_
