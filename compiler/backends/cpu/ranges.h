// Loops over parts of an axis whose bounds a task computes.

#ifndef OPKILN_COMPILER_BACKENDS_CPU_RANGES_H_
#define OPKILN_COMPILER_BACKENDS_CPU_RANGES_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/backends/cpu/point.h"

namespace opkiln::cpu {

// The indices from `begin` up to `end`.
struct IndexRange {
  loop::Value begin = 0;
  loop::Value end = 0;
};

// Cuts `range` into pieces of `size`, of which the last may be shorter.
void ForEachPiece(loop::Builder& builder, IndexRange range, int64_t size,
                  absl::FunctionRef<void(IndexRange)> body);

// Visits a part of an axis with `extent` indices. `range` begins at a multiple of the step, and
// ends at one or with the axis. The step is that of the vectors and their copies, unless one is
// given.
void CoverRange(StepBuilder& builder, Formulas& formulas, const Schedule& schedule, int axis,
                const Extent& extent, IndexRange range, const Point& outside,
                absl::FunctionRef<void(const Point&)> body, int step = 0);

// The indices in `shape` of a row-major position.
std::vector<loop::Value> Digits(StepBuilder& builder, loop::Value position, const Shape& shape);

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_RANGES_H_
