// The rules that choose a schedule, with a file for each kind.

#ifndef OPKILN_COMPILER_BACKENDS_CUDA_SCHEDULES_RULES_H_
#define OPKILN_COMPILER_BACKENDS_CUDA_SCHEDULES_RULES_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/backends/cuda/schedule.h"
#include "compiler/target/target.h"

namespace opkiln::cuda {

// The sizes here and in the rules follow from timings on an H200.

inline constexpr int kMaxThreads = 1024;
inline constexpr int kBlockThreads = 256;
// Rows wait for each other at every barrier, so few should share a block.
inline constexpr int kRowBlockThreads = 128;
// What a thread should have in flight to cover the latency of memory. One that reduces has a
// longer pause between its loads and its end.
inline constexpr int64_t kMapBytesInFlight = 32;
inline constexpr int64_t kBytesInFlight = 64;
inline constexpr int64_t kMaxCopies = 8;
// The most instructions that unrolling may give a thread.
inline constexpr int64_t kUnrollBudget = 1200;
// The most elements of a row that a thread holds in registers.
inline constexpr int64_t kMaxHeldElements = 32;
// A block takes at most this many trips before a reduction is split.
inline constexpr int64_t kMaxTrips = 128;
// The most copies of a body that is heavy with address arithmetic or branches.
inline constexpr int64_t kFewCopies = 4;

// The next power of two, up to `limit`.
int ThreadsFor(int64_t positions, int64_t limit);

// A schedule in the making, and what all rules know of its kernel. The references must outlive it.
struct ScheduleBuilder {
  // Chooses the lanes.
  ScheduleBuilder(Program& program, const Kernel& kernel, const Target& target);
  ScheduleBuilder(const ScheduleBuilder&) = delete;

  // Puts these axes along, and the others across. Every rule starts with it.
  void Divide(AxisSet axes);
  // Gives the block this many threads, with those that are along.
  void FillAcross(int block_threads);
  // Derives the trips and blocks that cover the kernel.
  Schedule Finish();

  int64_t ResidentThreads() const;
  // How often the kernel fills the GPU with threads.
  int64_t Waves() const;
  // The threads whose vectors make up one sector of memory.
  int64_t SectorThreads() const;
  // Enough for `bytes_in_flight`, but not so many that a small kernel leaves processors idle.
  int64_t CopiesFor(int64_t bytes_in_flight) const;

  const Program& program;
  Formulas& formulas;
  const Kernel& kernel;
  const int64_t processors;
  const int inner;
  int64_t vector_bytes = 0;
  // Estimates, where they are dynamic.
  int64_t along_size = 1;
  int64_t across_size = 1;
  Schedule schedule;
  Dimension& along = schedule.along;
  Dimension& across = schedule.across;
};

Schedule MapSchedule(ScheduleBuilder& b);
// Gives nothing, and changes nothing, if the kernel has no operand that is worth transposing.
std::optional<Schedule> TransposeSchedule(ScheduleBuilder& b);
Schedule ReductionSchedule(ScheduleBuilder& b, AxisSet reduced);
// For a row that has the innermost axis. There are several if its length is dynamic.
std::vector<Schedule> RowSchedules(ScheduleBuilder& b);
Schedule ScatterSchedule(ScheduleBuilder& b);

}  // namespace opkiln::cuda

#endif  // OPKILN_COMPILER_BACKENDS_CUDA_SCHEDULES_RULES_H_
