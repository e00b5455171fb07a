#include "compiler/cuda/backend.h"

#include "compiler/cuda/lower.h"
#include "compiler/cuda/schedule.h"

namespace opkiln::cuda {

FusionPolicy PolicyFor(const Target& target) {
  // Another launch costs a few microseconds, in which a GPU does a great deal of arithmetic.
  return {.max_row = 1 << 18,
          .many_rows = target.processors / 2,
          .max_lone_row = 1 << 15,
          .max_strided_row = 256,
          .max_row_with_columns = 8192,
          .min_domain_to_precompute = 1 << 21};
}

absl::StatusOr<std::vector<LoweredStep>> LowerProgram(Program& program, const Target& target) {
  if (!target.tile.empty()) return absl::InvalidArgumentError("a tile can be set only for a CPU");
  return LowerEachKernel(program, [&](const Kernel& kernel, SplitInto split_into) {
    const Schedule schedule = ChooseSchedule(program, kernel, target);
    split_into(PartCount(kernel, schedule));
    LoweredStep step = Lower(program, kernel, schedule);
    step.task_count = schedule.blocks();
    step.schedule = Print(schedule);
    return step;
  });
}

}  // namespace opkiln::cuda
