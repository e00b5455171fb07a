#ifndef OPKILN_COMPILER_KERNEL_KINDS_REDUCTION_H_
#define OPKILN_COMPILER_KERNEL_KINDS_REDUCTION_H_

#include "compiler/kernel/axes.h"

namespace opkiln {

// Its stores with a combiner all reduce the same axes, and nothing in the kernel reads the results.
// So several tasks may each reduce a part, which a further kernel joins.
struct ReductionKernel {
  AxisSet axes = 0;
  bool may_split = true;

  AxisRoles roles() const { return {.split = axes, .serial = may_split ? 0 : axes}; }
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_KERNEL_KINDS_REDUCTION_H_
