// How a GPU runs a kernel: plain data, which the rules in schedules/ choose.

#ifndef OPKILN_COMPILER_BACKENDS_CUDA_SCHEDULE_H_
#define OPKILN_COMPILER_BACKENDS_CUDA_SCHEDULE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "base/arithmetic.h"
#include "compiler/kernel/kernel.h"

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

// Nothing is along, and the copies go across.
struct Map {
  static constexpr std::string_view kName = "map";
};

// The row is along, and stays in registers if there is one trip. If columns are summed too, the
// trips across carry those sums.
struct Rows {
  static constexpr std::string_view kName = "rows";
};

// The reduced or scanned axes are along. Blocks share them if nothing waits for the result.
struct Reduction {
  static constexpr std::string_view kName = "reduction";
};

// The operand's contiguous axis is along, and a thread transposes a small square. Its copies along
// are adjacent, not `threads` apart.
struct RegisterTranspose {
  static constexpr std::string_view kName = "transposed in registers";
};

// The block covers a square with a warp's threads across, and transposes it in shared memory.
struct SharedTranspose {
  static constexpr std::string_view kName = "transposed in shared memory";
};

// One thread walks along, and applies the updates that its block owns.
struct Scatter {
  static constexpr std::string_view kName = "scatter";
  // Blocks that share the columns, each with destinations of its own. A power of two.
  int owners = 1;
};

// Every kernel is a table: threads that differ only `along` it cooperate on one result, and those
// that differ `across` it are independent.
struct Schedule {
  std::variant<Map, Rows, Reduction, RegisterTranspose, SharedTranspose, Scatter> kind;
  int lanes = 1;  // Adjacent elements of the innermost axis that a thread accesses at once.
  Dimension along;
  Dimension across;
  // Neighbouring threads differ in the dimension with the innermost axis, so accesses coalesce.
  bool along_is_innermost = false;
  Extent is_launched = 1;  // 0 or 1.

  template <typename Kind>
  bool Is() const {
    return std::holds_alternative<Kind>(kind);
  }
  int owners() const { return Is<Scatter>() ? std::get<Scatter>(kind).owners : 1; }
  int threads() const { return along.threads * across.threads; }
  Extent blocks() const { return along.blocks * across.blocks * owners() * is_launched; }
  int copies() const { return along.copies * across.copies; }
};

// Into how many parts the schedule splits the kernel's reductions.
Extent PartCount(const Kernel& kernel, const Schedule& schedule);

std::string Print(const Schedule& schedule);

}  // namespace opkiln::cuda

#endif  // OPKILN_COMPILER_BACKENDS_CUDA_SCHEDULE_H_
