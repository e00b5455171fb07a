// Orders a kernel's work into passes over its row. Using a finished reduction opens the next pass:
// a map has one stage, a layer-norm gradient two, a softmax three.

#ifndef OPKILN_COMPILER_KERNEL_STAGES_H_
#define OPKILN_COMPILER_KERNEL_STAGES_H_

#include <vector>

#include "compiler/kernel/kernel.h"

namespace opkiln {

struct Stage {
  std::vector<ExprId> reductions;
  std::vector<const Store*> stores;  // Into the kernel, which must outlive this.
  // Values that are expensive to compute and that a later stage needs too.
  std::vector<ExprId> kept;
  int work = 0;  // Roughly the instructions that one element takes.
};

struct StagePlan {
  std::vector<Stage> stages;
  std::vector<const Store*> row_stores;  // Of one value per row. They follow the last stage.
  std::vector<AxisSet> varying_axes;     // By expression.
};

StagePlan PlanStages(const Program& program, const Kernel& kernel);

// Roughly the instructions that one element of the kernel takes.
int64_t WorkPerElement(const Kernel& kernel);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_KERNEL_STAGES_H_
