#ifndef OPKILN_COMPILER_KERNEL_KINDS_ATTENTION_H_
#define OPKILN_COMPILER_KERNEL_KINDS_ATTENTION_H_

#include <vector>

#include "compiler/kernel/axes.h"

namespace opkiln {

struct Kernel;

// Kernels that run in turn on one block of queries after another, so that the values between them
// never reach memory. Those values are the buffers that are marked as local. The axes are the
// matrices, the queries and the keys. The loads and stores only name the buffers that the parts
// use.
struct AttentionKernel {
  // Contractions with a result of [matrices, queries, keys], which they store as it is.
  std::vector<Kernel> scores;
  // One map or row kernel, whose innermost axis is the keys. It alone reads the scores.
  std::vector<Kernel> softmax;
  // Contractions whose left operand is a plain load of what `softmax` stores, transposed or not.
  std::vector<Kernel> products;

  AxisRoles roles() const { return {.row = AxisBit(2), .serial = AxisBit(2)}; }
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_KERNEL_KINDS_ATTENTION_H_
