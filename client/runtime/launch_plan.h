#ifndef OPKILN_CLIENT_RUNTIME_LAUNCH_PLAN_H_
#define OPKILN_CLIENT_RUNTIME_LAUNCH_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "abi/artifact.h"
#include "client/runtime/code_image.h"
#include "client/runtime/signature.h"
#include "client/runtime/status.h"
#include "client/runtime/task_runner.h"

namespace opkiln::runtime {

// An artifact's steps, arranged so that a launch with static shapes has nothing left to work out.
// Immutable, so thread-safe.
class LaunchPlan {
 public:
  // `code` must outlive the plan.
  static Result<LaunchPlan> Create(const abi::Artifact& artifact, const CodeImage& code);

  // Requires tensors that have passed the artifact's signature, and the values that it gave.
  Status Run(std::span<const TensorRef> tensors, const FormulaValues& values,
             TaskRunner* runner) const;

 private:
  class WaveWork;

  // A runner sees a wave as one range of pieces: runs of one step's tasks, of about equal cost.
  struct Step {
    abi::StepFunction function = nullptr;
    size_t first_binding = 0;
    int64_t task_count = 0;
    int64_t tasks_per_piece = 1;
    int64_t first_piece = 0;
    int64_t end_piece = 0;
  };

  struct Wave {
    size_t first_step = 0;
    size_t step_count = 0;
    int64_t pieces = 0;
    double cost = 0;  // Nanoseconds.
  };

  struct Schedule {
    std::vector<Step> steps;
    std::vector<Wave> waves;
  };

  struct Workspace;

  LaunchPlan() = default;

  void BuildSchedule(const FormulaValues& values, Schedule& schedule) const;

  std::vector<abi::Step> steps_;
  std::vector<abi::StepFunction> functions_;  // By step.
  std::vector<abi::Binding> bindings_;        // Of all steps, one after another.
  abi::Size scratch_bytes_ = 0;
  abi::Size thread_scratch_bytes_ = 0;
  Schedule static_schedule_;  // If there are no formulas.
};

}  // namespace opkiln::runtime

#endif  // OPKILN_CLIENT_RUNTIME_LAUNCH_PLAN_H_
