// How a CPU runs a contraction: plain data, and the rules that choose it.

#ifndef OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_SCHEDULE_H_
#define OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_SCHEDULE_H_

#include <optional>
#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/target/target.h"

namespace opkiln::cpu {

struct ContractionSchedule {
  enum class Form : uint8_t {
    // A vector holds neighbours along N. Each step along K multiplies a few vectors of the right
    // operand by a few elements of the left one.
    kOuterProducts,
    // A vector holds neighbours along K, and its lanes are summed at the end. This is for a few
    // rows against a right operand that is contiguous along K, which is then never packed.
    kDotProducts,
  };

  // How one operand reaches the register tile.
  enum class Route : uint8_t {
    kDirect,      // Its prologue is evaluated where the tile needs it.
    kPacked,      // It is first evaluated into the thread's scratch.
    kTransposed,  // Likewise, but it is loaded along its other axis and transposed in registers.
    // A left operand that is read in place, at an offset for its row plus one for its column. The
    // patches of a convolution are such a matrix.
    kIndexed,
  };

  Form form = Form::kOuterProducts;
  Route left = Route::kPacked;
  Route right = Route::kPacked;
  // What both operands are converted to: the accumulator's dtype, or 16 bits that go in pairs.
  DType factor = DType::kF32;
  int lanes = 1;  // Of the accumulator's dtype.

  // The register tile, in elements of the result.
  int tile_rows = 1;
  int tile_columns = 1;
  // The left operand is packed this many rows at a time, and threads share whole groups.
  int64_t group_rows = 1;
  // The right operand's block stays in L2 while these rows pass by. Only the depths decide the
  // order of a sum.
  int64_t block_rows = 1;
  int64_t block_columns = 1;
  int64_t block_depth = 1;
  // If set, the sum of short blocks moves into a total after this much of K.
  std::optional<int64_t> total_depth;

  // A long epilogue is instead a loop over the finished rows, while they are in L1.
  bool finishes_in_registers = false;
  bool prefetches = false;
  Extent is_launched = 1;

  // The steps along K that one instruction takes.
  int depth_step() const { return ByteWidth(factor) == 2 ? 2 : 1; }
};

// Each launch runs exactly one of them.
std::vector<ContractionSchedule> ContractionSchedules(Program& program, const Kernel& kernel,
                                                      const Target& target);

// For a part of an attention kernel: both operands are in the thread's scratch, and a tile's rows
// divide `kRowsOfAttentionTiles`.
inline constexpr int64_t kRowsOfAttentionTiles = 24;
ContractionSchedule ScheduleInAttention(Program& program, const Kernel& kernel,
                                        const Target& target);

// Of the loads that `value` is computed from, the one that covers the most elements, if any. A
// contraction's own operands do not count towards its users.
const Access* LargestLoad(const Program& program, const Kernel& kernel, ExprId value);

std::string Print(const ContractionSchedule& schedule);

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_SCHEDULE_H_
