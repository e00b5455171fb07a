// How a CPU runs a kernel: plain data, chosen by rule from the shapes and the target.

#ifndef OPKILN_COMPILER_CPU_SCHEDULE_H_
#define OPKILN_COMPILER_CPU_SCHEDULE_H_

#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/cpu/segments.h"
#include "compiler/fusion/kernel.h"
#include "compiler/target/target.h"

namespace opkiln::cpu {

inline constexpr int64_t kCacheLine = 64;

// A task is one tile of the domain, and has one loop per axis. The loop of `vector_axis` steps by
// `lanes`, and that of `unroll_axis` by `unroll` copies of the body. Those two axes, and where they
// stand in `order`, give all the shapes that we need:
//
//   map, row reduction    vector and unroll on the innermost axis
//   column reduction      the sums go to memory, a few unrolled rows at a time; or, if they are
//                         few, the whole row is unrolled and they stay in registers
//   packed                the innermost axes are tiny, so one vector holds several runs of them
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
  // The extents of all axes after the vector axis, if a vector holds them whole.
  std::vector<int> packed;
  int unroll_axis = 0;
  int unroll = 1;
  bool is_transposed = false;
  // Along these, the last step moves back to end with the axis, so no code is needed for a tail.
  AxisSet overlapped = 0;
  // If there are any, each has its own loop along the innermost axis, which one task takes whole.
  std::vector<Segment> segments;
  // From this many bytes moved, results are written past the caches.
  std::optional<int64_t> streams_above;
  bool prefetches = false;

  // How many lanes one index of the vector axis takes.
  int LanesPerIndex() const {
    return std::reduce(packed.begin(), packed.end(), 1, std::multiplies());
  }
  // How far along an axis one copy of the body reaches.
  int64_t WidthOf(int axis) const {
    if (axis == vector_axis) return lanes / LanesPerIndex();
    return axis > vector_axis && !packed.empty() ? packed[axis - vector_axis - 1] : 1;
  }
  int64_t StepOf(int axis) const { return WidthOf(axis) * (axis == unroll_axis ? unroll : 1); }
  // Where each lane in use lies in a packed vector's operand, from the first.
  std::vector<int> PackedOffsets(const Shape& strides) const;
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
