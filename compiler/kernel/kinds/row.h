#ifndef OPKILN_COMPILER_KERNEL_KINDS_ROW_H_
#define OPKILN_COMPILER_KERNEL_KINDS_ROW_H_

#include "compiler/kernel/axes.h"

namespace opkiln {

// Reduces or scans rows, and may use the results along the same rows, as a softmax does. One task
// takes a whole row, and passes over it once for each stage.
struct RowKernel {
  AxisSet row = 0;  // The axes of every Expr::Kind::kReduce and kScan.
  // All other axes, if stores with a combiner sum the columns too, as in a layer-norm gradient. The
  // row is then the innermost axes.
  AxisSet split = 0;

  AxisRoles roles() const { return {.row = row, .split = split, .serial = row}; }
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_KERNEL_KINDS_ROW_H_
