#ifndef OPKILN_COMPILER_FUSION_ATTENTION_KERNELS_H_
#define OPKILN_COMPILER_FUSION_ATTENTION_KERNELS_H_

#include <span>

#include "compiler/kernel/kernel.h"

namespace opkiln {

// Joins into one attention kernel the contractions that write some of `scores`, the kernel that
// reads those, and the products of what that kernel stores. Where this is not legal, they stay as
// they are.
void FormAttentionKernels(Program& program, std::span<const BufferId> scores);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_FUSION_ATTENTION_KERNELS_H_
