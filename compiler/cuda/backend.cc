#include "compiler/cuda/backend.h"

#include <span>
#include <utility>

#include "base/status_macros.h"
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
  if (!target.tile.empty()) return absl::InvalidArgumentError("a tile cannot be set for a GPU");
  std::vector<std::vector<LoweredStep>> alternatives;  // By step: those for other row lengths.
  const auto lower = [&](const Kernel& kernel, SplitInto split_into) {
    const std::vector<Schedule> schedules = ChooseSchedules(program, kernel, target);
    split_into(PartCount(kernel, schedules.front()));
    alternatives.emplace_back();
    for (const Schedule& schedule : std::span(schedules).subspan(1))
      alternatives.back().push_back(Lower(program, kernel, schedule));
    return Lower(program, kernel, schedules.front());
  };
  OPKILN_ASSIGN_OR_RETURN(std::vector<LoweredStep> firsts, LowerEachKernel(program, lower));
  std::vector<LoweredStep> steps;
  for (size_t i = 0; i < firsts.size(); ++i) {
    for (LoweredStep& step : alternatives[i]) {
      step.written = firsts[i].written;
      steps.push_back(std::move(step));
    }
    steps.push_back(std::move(firsts[i]));
  }
  return steps;
}

}  // namespace opkiln::cuda
