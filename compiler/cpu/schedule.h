// How a CPU runs a kernel: plain data, chosen by rule from the shapes and the target.

#ifndef OPKILN_COMPILER_CPU_SCHEDULE_H_
#define OPKILN_COMPILER_CPU_SCHEDULE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/fusion/kernel.h"
#include "compiler/target/target.h"

namespace opkiln::cpu {

// A task is one tile of the domain, and has one loop per axis. The loop of `vector_axis` steps by
// `lanes`, and that of `unroll_axis` by `unroll` copies of the body. Those two axes, and where they
// stand in `order`, give all the shapes that we need:
//
//   map, row reduction    vector and unroll on the innermost axis
//   column reduction      the same, and the sums go to memory or, if few, stay in registers
//   short rows            a row in each lane, and the row's elements unrolled
//   transpose             unroll on the axis that the transposed operand has contiguous
struct Schedule {
  std::vector<int> order;  // Outermost loop first.
  Shape tile;              // By axis: the whole extent, or a multiple of the loop's step.
  // The last loops of `order`, over which reductions stay in registers. The kernel's row if it has
  // one, and otherwise some of its combined axes.
  AxisSet sweep = 0;
  int vector_axis = 0;
  int lanes = 1;
  int unroll_axis = 0;
  int unroll = 1;
  // From this many bytes moved, results are written past the caches.
  std::optional<int64_t> streams_above;

  int64_t StepOf(int axis) const {
    return int64_t{axis == vector_axis ? lanes : 1} * (axis == unroll_axis ? unroll : 1);
  }
};

// Fails only for a tile that the target asks for and this kernel cannot have.
absl::StatusOr<Schedule> ChooseSchedule(const Program& program, const Kernel& kernel,
                                        const Target& target);

// How many tiles cover these axes.
Extent TileCount(const Program& program, const Kernel& kernel, const Schedule& schedule,
                 AxisSet axes);

std::string Print(const Program& program, const Kernel& kernel, const Schedule& schedule);

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_CPU_SCHEDULE_H_
