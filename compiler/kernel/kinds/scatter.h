#ifndef OPKILN_COMPILER_KERNEL_KINDS_SCATTER_H_
#define OPKILN_COMPILER_KERNEL_KINDS_SCATTER_H_

#include "compiler/kernel/axes.h"
#include "compiler/scalar/expr.h"

namespace opkiln {

// Each store combines its value into the element `offset` further on, where `is_valid`. Those two
// vary only along `update_axes`, and the stores only along the others.
struct ScatterKernel {
  Combiner combiner = Combiner::kSum;
  ExprId offset = 0;
  ExprId is_valid = 0;
  AxisSet update_axes = 0;  // One task visits them in order, so results repeat without atomics.

  AxisRoles roles() const { return {.serial = update_axes}; }
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_KERNEL_KINDS_SCATTER_H_
