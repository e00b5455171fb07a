// How a GPU runs a kernel: plain data, chosen by rule from the shapes and the target.

#ifndef OPKILN_COMPILER_CUDA_SCHEDULE_H_
#define OPKILN_COMPILER_CUDA_SCHEDULE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "base/arithmetic.h"
#include "compiler/fusion/kernel.h"
#include "compiler/target/target.h"

namespace opkiln::cuda {

inline constexpr int kWarpSize = 32;

// Some of a kernel's axes, flattened and dealt out. Position u goes to thread u % threads, then to
// one of that thread's unrolled copies, then to a trip of its loop, then to a block.
struct Dimension {
  AxisSet axes = 0;
  Extent size = 1;  // The innermost axis counts in vectors.
  int threads = 1;  // A power of two.
  int copies = 1;
  Extent trips = 1;
  Extent blocks = 1;

  Extent per_block() const { return trips * copies * threads; }
  // Whether some threads may have positions past the end.
  bool is_ragged() const { return !per_block().Divides(size); }
};

// Every kernel is a table: threads that differ only `along` it cooperate on one result, and those
// that differ `across` it are independent.
//
//   map               nothing along; the copies go across
//   row reduction     the row is along, in registers if there is one trip
//   column reduction  the rows are along, split among blocks
//   both at once      the row is along, and the trips across carry the columns' sums
//   transpose         the operand's contiguous axis is along, and a thread turns a small square,
//                     or else the block turns a tile in shared memory
//   scan              as a reduction that one block does
//   scatter           one thread walks along, and applies the updates that its block owns
struct Schedule {
  int lanes = 1;  // Adjacent elements of the innermost axis that a thread accesses at once.
  Dimension along;
  Dimension across;
  // Neighbouring threads differ in the dimension with the innermost axis, so accesses coalesce.
  bool along_is_innermost = false;
  bool is_transpose = false;  // The copies along are adjacent, not `threads` apart.
  // The block covers a square with a warp's threads across, and turns operands in shared memory.
  bool has_shared_tile = false;
  // Blocks that share a scatter's columns, each with destinations of its own. A power of two.
  int owners = 1;
  Extent is_launched = 1;  // 0 or 1.

  int threads() const { return along.threads * across.threads; }
  Extent blocks() const { return along.blocks * across.blocks * owners * is_launched; }
  int copies() const { return along.copies * across.copies; }
};

// Several if the length of the row is dynamic. Each launch then runs one of them.
std::vector<Schedule> ChooseSchedules(const Program& program, const Kernel& kernel,
                                      const Target& target);

// Into how many parts the schedule splits the kernel's combining stores.
Extent PartCount(const Kernel& kernel, const Schedule& schedule);

std::string Print(const Schedule& schedule);

}  // namespace opkiln::cuda

#endif  // OPKILN_COMPILER_CUDA_SCHEDULE_H_
