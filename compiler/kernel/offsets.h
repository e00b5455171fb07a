// What can be known of the integer expressions that give a load its offset and its condition.

#ifndef OPKILN_COMPILER_KERNEL_OFFSETS_H_
#define OPKILN_COMPILER_KERNEL_OFFSETS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "compiler/kernel/kernel.h"

namespace opkiln {

// Whether an expression is a sum of parts of which none varies along both sets of axes.
// `varying_axes` is by expression.
bool IsSeparable(const Kernel& kernel, std::span<const AxisSet> varying_axes, ExprId id,
                 AxisSet first, AxisSet second);

// An expression's values at the indices 0 to `count` - 1 along `axis`, where the other axes have
// the given indices. Signed values are extended. Gives nothing if it is more than arithmetic on
// positions.
std::optional<std::vector<int64_t>> Tabulate(const Kernel& kernel, ExprId id,
                                             std::span<const int64_t> indices, int axis,
                                             int64_t count);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_KERNEL_OFFSETS_H_
