#ifndef OPKILN_COMPILER_KERNEL_AXES_H_
#define OPKILN_COMPILER_KERNEL_AXES_H_

#include <cstdint>

namespace opkiln {

// Bit i stands for axis i of a kernel. Static axes have at least two elements, so the limits on a
// tensor leave enough bits.
using AxisSet = uint64_t;

constexpr AxisSet AxisBit(int axis) { return AxisSet{1} << axis; }
constexpr bool Contains(AxisSet set, int axis) { return (set & AxisBit(axis)) != 0; }

// What a kind of kernel asks of its axes. Any other axis may be tiled and run in any order.
struct AxisRoles {
  AxisSet row = 0;     // Reduced or scanned within a task, for the row's own elements to use.
  AxisSet split = 0;   // Reduced by the stores that have a combiner.
  AxisSet serial = 0;  // One task must cover these alone.
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_KERNEL_AXES_H_
