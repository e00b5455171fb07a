#include "compiler/cpu/backend.h"

#include <algorithm>
#include <optional>
#include <utility>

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
          .precompute_columns = true};
}

std::vector<LoweredStep> LowerProgram(Program& program, const Target& target) {
  std::vector<LoweredStep> steps;
  for (const Kernel& fused : program.kernels) {
    for (std::optional<Kernel> next = fused; next;) {
      Kernel kernel = *std::exchange(next, std::nullopt);
      const Schedule schedule = ChooseSchedule(program, kernel, target);
      const int64_t parts = TileCount(kernel, schedule, kernel.combined_axes());
      if (parts > 1) next = SplitCombinations(program, kernel, parts);

      LoweredStep step = Lower(program, kernel, schedule);
      for (const Store& store : kernel.stores) step.written.push_back(store.access.buffer);
      step.task_count = TileCount(kernel, schedule, kernel.all_axes());
      step.task_cost = 1 + Nanoseconds(program, kernel, schedule) / step.task_count;
      step.schedule = Print(kernel, schedule);
      steps.push_back(std::move(step));
    }
  }
  return steps;
}

}  // namespace opkiln::cpu
