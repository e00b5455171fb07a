// How a CPU runs a sum over overlapping windows, as a depthwise convolution and its gradients are.
//
// The lanes hold channels. A line of the image is cut into blocks of positions. A block's positions
// and the taps along the line are unrolled, so that a loaded vector serves every term that needs
// it. The padding along the line is known at compile time, and each pattern of it has its own code.

#ifndef OPKILN_COMPILER_BACKENDS_CPU_WINDOWS_SCHEDULE_H_
#define OPKILN_COMPILER_BACKENDS_CPU_WINDOWS_SCHEDULE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/target/target.h"

namespace opkiln::cpu {

struct WindowTerm {
  int position = 0;  // In its block.
  int tap = 0;
  std::vector<int64_t> offsets;  // By load, from the block's first term.

  bool operator==(const WindowTerm&) const = default;
};

// Neighbouring blocks with the same terms.
struct BlockRun {
  int64_t begin = 0;
  int64_t end = 0;
  int positions = 0;
  std::vector<WindowTerm> terms;  // But those in the padding.
};

struct WindowSchedule {
  // The kernel's one sum is of `term`, where all of the conditions hold.
  ExprId term = 0;
  std::vector<ExprId> line_conditions;  // Those that the runs account for.
  std::vector<ExprId> outer_conditions;
  std::vector<ExprId> loads;  // All that `term` needs, with the image first.

  // The kernel's axes but the channels. The last position axis and `tap_axis` are along the line.
  std::vector<int> position_axes;
  std::vector<int> outer_tap_axes;
  std::optional<int> tap_axis;
  bool sums_positions = false;  // As a filter's gradient does. Otherwise it sums the taps.

  int lanes = 1;
  int block_positions = 1;
  std::vector<BlockRun> runs;
  Extent blocks;  // Of all lines.
  Extent blocks_per_task;
  Extent tasks;
  bool prefetches = false;
  std::optional<int64_t> streams_above;  // As in Schedule.
};

// Nothing if the kernel has another form.
std::optional<WindowSchedule> ChooseWindowSchedule(Program& program, const Kernel& kernel,
                                                   const Target& target);

std::string Print(const WindowSchedule& schedule);

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_WINDOWS_SCHEDULE_H_
