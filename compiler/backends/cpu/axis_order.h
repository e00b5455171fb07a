#ifndef OPKILN_COMPILER_BACKENDS_CPU_AXIS_ORDER_H_
#define OPKILN_COMPILER_BACKENDS_CPU_AXIS_ORDER_H_

#include "compiler/kernel/kernel.h"

namespace opkiln::cpu {

// A kernel's axes are in the order of the graph's shapes. One that only reduces writes little, so
// if its largest operand is stored in another order, this gives the kernel that one.
void FollowLargestOperand(const Program& program, Kernel& kernel);

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_AXIS_ORDER_H_
