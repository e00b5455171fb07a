#ifndef OPKILN_COMPILER_KERNEL_KINDS_CONTRACTION_H_
#define OPKILN_COMPILER_KERNEL_KINDS_CONTRACTION_H_

#include "compiler/kernel/axes.h"
#include "compiler/scalar/expr.h"

namespace opkiln {

// A matrix product with its neighbours. The axes are one or more for the batch, then M, N and K, of
// which any may have one element. The operands of `sum` are the prologues: the left one does not
// vary along N, nor the right one along M. The stores' values are the epilogue, and do not vary
// along K.
struct ContractionKernel {
  ExprId sum = 0;  // The one Expr::Kind::kContract.
  int batch_axes = 1;

  int m() const { return batch_axes; }
  int n() const { return batch_axes + 1; }
  int k() const { return batch_axes + 2; }

  AxisRoles roles() const { return {.row = AxisBit(k()), .serial = AxisBit(k())}; }
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_KERNEL_KINDS_CONTRACTION_H_
