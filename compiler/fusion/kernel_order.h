#ifndef OPKILN_COMPILER_FUSION_KERNEL_ORDER_H_
#define OPKILN_COMPILER_FUSION_KERNEL_ORDER_H_

#include "compiler/kernel/kernel.h"

namespace opkiln {

// Reorders a program with matrix products, which is likely a part of a model, so that its scratch
// is needed for a short time. A kernel runs just before the first that needs it. One that no other
// needs runs as soon as it can.
void OrderForShortLifetimes(Program& program);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_FUSION_KERNEL_ORDER_H_
