// How Ascend's vector cores run a kernel: plain data.

#ifndef OPKILN_COMPILER_BACKENDS_ASCEND_SCHEDULE_H_
#define OPKILN_COMPILER_BACKENDS_ASCEND_SCHEDULE_H_

#include <cstdint>
#include <optional>

#include "compiler/kernel/kernel.h"

namespace opkiln::ascend {

// Each core takes a box of the domain and walks it in tiles. A tile's columns lie along the
// innermost axis, and its rows along one other. Any further axis is walked an index at a time.
struct Schedule {
  Shape share;   // By axis: the side of a core's box. The last is shortened.
  Shape pieces;  // By axis: how many boxes there are.
  std::optional<int> row_axis;
  int64_t rows = 1;
  int64_t columns = 1;
  bool is_double_buffered = true;
  Extent is_launched = 1;  // 0 or 1.

  int column_axis() const { return static_cast<int>(share.size()) - 1; }
  int64_t StepOf(int axis) const {
    return axis == column_axis() ? columns : axis == row_axis ? rows : 1;
  }
  // Whether a core needs no loop along it.
  bool IsOneStep(int axis) const { return share[axis].IsAtMost(StepOf(axis)); }
  Extent PiecesIn(AxisSet axes) const {
    Extent count = 1;
    for (int axis = 0; axis <= column_axis(); ++axis)
      count *= Contains(axes, axis) ? pieces[axis] : 1;
    return count;
  }
};

}  // namespace opkiln::ascend

#endif  // OPKILN_COMPILER_BACKENDS_ASCEND_SCHEDULE_H_
