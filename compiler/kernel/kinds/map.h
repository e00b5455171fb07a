#ifndef OPKILN_COMPILER_KERNEL_KINDS_MAP_H_
#define OPKILN_COMPILER_KERNEL_KINDS_MAP_H_

#include "compiler/kernel/axes.h"

namespace opkiln {

// Each position is computed by itself: elementwise work, views, padding and gathers.
struct MapKernel {
  static AxisRoles roles() { return {}; }
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_KERNEL_KINDS_MAP_H_
