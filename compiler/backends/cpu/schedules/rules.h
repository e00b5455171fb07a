// The rules that choose a schedule, with a file for each kind. A rule sets the loops' order, the
// lanes and the unrolling, or gives nothing if its kind does not suit the kernel.

#ifndef OPKILN_COMPILER_BACKENDS_CPU_SCHEDULES_RULES_H_
#define OPKILN_COMPILER_BACKENDS_CPU_SCHEDULES_RULES_H_

#include <cstdint>
#include <optional>

#include "compiler/backends/cpu/schedule.h"
#include "compiler/target/target.h"

namespace opkiln::cpu {

inline constexpr int kMaxUnroll = 4;
// A body that is repeated for each row of a square, or for each segment, may reach this many
// instructions.
inline constexpr int64_t kMaxBodyWork = 1200;

// What all rules know of a kernel. The references must outlive it.
struct KernelFacts {
  KernelFacts(const Program& program, const Kernel& kernel, const Target& target);

  // An estimate, if the axis is dynamic.
  int64_t Length(int axis) const { return program.formulas.Estimate(kernel.extents[axis]); }
  int LanesAlong(int axis) const;
  // How many of `vectors` one trip should take.
  int Unroll(int64_t vectors) const;
  // The split axes from `axis` outwards, up to the first that is not split.
  AxisSet SplitRunFrom(int axis) const;
  // The kernel's axes in their own order, but for `innermost`, which come last.
  std::vector<int> Order(AxisSet innermost = 0) const;

  const Program& program;
  const Kernel& kernel;
  const int inner;
  const int64_t work;    // Roughly the instructions that one element takes.
  const int full_lanes;  // One register of the widest data.
};

Schedule ContiguousSchedule(const KernelFacts& facts);
std::optional<Schedule> SegmentedSchedule(const KernelFacts& facts);
std::optional<Schedule> PackedSchedule(const KernelFacts& facts);
std::optional<Schedule> TransposedSchedule(const KernelFacts& facts);
std::optional<Schedule> ShortRowsSchedule(const KernelFacts& facts);
// For rows of up to so many elements, the narrowest first.
std::vector<Schedule> OneVectorSchedules(const KernelFacts& facts);

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_SCHEDULES_RULES_H_
