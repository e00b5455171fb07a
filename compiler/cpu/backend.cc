#include "compiler/cpu/backend.h"

#include "base/status_macros.h"
#include "compiler/cpu/axis_order.h"
#include "compiler/cpu/lower.h"
#include "compiler/cpu/schedule.h"
#include "compiler/fusion/stages.h"
#include "compiler/plan/imposed_tile.h"

namespace opkiln::cpu {
namespace {

// Only the order of magnitude matters: it decides whether waking other threads pays.
constexpr int64_t kInstructionsPerNanosecond = 6;
constexpr int64_t kCachedBytesPerNanosecond = 50;

Extent Nanoseconds(const Program& program, const Kernel& kernel, const Schedule& schedule) {
  Formulas& f = program.formulas;
  const Extent vectors = f.FloorDiv(kernel.ElementsIn(kernel.all_axes()), schedule.lanes);
  return f.Max(f.FloorDiv(vectors, kInstructionsPerNanosecond) * WorkPerElement(kernel),
               f.FloorDiv(program.BytesMoved(kernel), kCachedBytesPerNanosecond));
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
          .allows_dynamic_columns = true,
          .min_domain_to_precompute = 1 << 14,
          .tiled_rank = target.tile.empty() ? std::nullopt : std::optional(target.tile.size()),
          .math = {.has_scale = target.has_scale}};
}

absl::StatusOr<std::vector<LoweredStep>> LowerProgram(Program& program, const Target& target) {
  OPKILN_RETURN_IF_ERROR(CheckTile(program, target.tile));
  for (Kernel& kernel : program.kernels) FollowLargestOperand(program, kernel);
  return LowerEachKernel(
      program, [&](const Kernel& kernel, SplitInto split_into) -> absl::StatusOr<LoweredStep> {
        OPKILN_ASSIGN_OR_RETURN(const Schedule schedule, ChooseSchedule(program, kernel, target));
        split_into(TileCount(program, kernel, schedule, kernel.combined_axes()));
        LoweredStep step = Lower(program, kernel, schedule);
        step.task_count = TileCount(program, kernel, schedule, kernel.all_axes());
        step.task_cost =
            program.formulas.CeilDiv(Nanoseconds(program, kernel, schedule), step.task_count);
        step.schedule = Print(program, kernel, schedule);
        return step;
      });
}

}  // namespace opkiln::cpu
