#include "compiler/cpu/backend.h"

#include <algorithm>

#include "compiler/cpu/lower.h"
#include "compiler/cpu/schedule.h"
#include "compiler/fusion/stages.h"

namespace opkiln::cpu {
namespace {

// Only the order of magnitude matters: it decides whether waking other threads pays.
constexpr int64_t kInstructionsPerNanosecond = 6;
constexpr int64_t kCachedBytesPerNanosecond = 50;

int64_t Nanoseconds(const Program& program, const Kernel& kernel, const Schedule& schedule) {
  const int64_t vectors = kernel.ElementsIn(kernel.all_axes()) / schedule.lanes;
  return std::max(vectors * WorkPerElement(kernel) / kInstructionsPerNanosecond,
                  program.BytesMoved(kernel) / kCachedBytesPerNanosecond);
}

}  // namespace

FusionPolicy PolicyFor(const Target& target) {
  // A row of f32 may spill from L2 into the last level, which still beats a second pass over
  // memory.
  return {.max_row = target.l2_bytes,
          .many_rows = 16,
          .max_lone_row = target.l1_bytes,
          .max_strided_row = 64,
          .max_row_with_columns = target.l1_bytes / 2,
          .min_domain_to_precompute = 1 << 14};
}

std::vector<LoweredStep> LowerProgram(Program& program, const Target& target) {
  return LowerEachKernel(program, [&](const Kernel& kernel, SplitInto split_into) {
    const Schedule schedule = ChooseSchedule(program, kernel, target);
    split_into(TileCount(kernel, schedule, kernel.combined_axes()));
    LoweredStep step = Lower(program, kernel, schedule);
    step.task_count = TileCount(kernel, schedule, kernel.all_axes());
    step.task_cost = 1 + Nanoseconds(program, kernel, schedule) / step.task_count;
    step.schedule = Print(kernel, schedule);
    return step;
  });
}

}  // namespace opkiln::cpu
