// What the driver needs of a device. The methods are in the order in which it calls them.

#ifndef OPKILN_COMPILER_BACKENDS_BACKEND_H_
#define OPKILN_COMPILER_BACKENDS_BACKEND_H_

#include <span>
#include <vector>

#include "abi/artifact.h"
#include "absl/status/statusor.h"
#include "base/status_macros.h"
#include "compiler/backends/stage_reporter.h"
#include "compiler/fusion/policy.h"
#include "compiler/graph/graph.h"
#include "compiler/plan/step_planner.h"
#include "compiler/target/target.h"

namespace opkiln {

struct BackendFeatures {
  bool has_f64 = true;
  bool has_contraction = false;  // Without it, a matrix product is lowered as a reduction.
  bool places_concats = false;   // Whether a kernel for each part of a concat is cheap.
  SplitPolicy split;
};

// Serves one target, which must outlive it.
class Backend {
 public:
  explicit Backend(const Target& target) : target_(target) {}
  virtual ~Backend() = default;

  virtual BackendFeatures features() const { return {}; }

  // Refuses what the device cannot do. The graph is the request's, before any pass.
  virtual absl::Status Check(const Graph& /*graph*/) const { return absl::OkStatus(); }

  // Best first. The driver takes the next one if a kernel turns out too large for the device, which
  // must not happen with the last.
  virtual std::vector<FusionPolicy> FusionPolicies() const = 0;

  // May rewrite the kernels before any is scheduled.
  virtual void Prepare(Program& /*program*/) const {}

  // As KernelLowering.
  virtual absl::StatusOr<std::vector<Step>> LowerKernel(Program& program, const Kernel& kernel,
                                                        SplitInto split_into) const = 0;

  // Adds the code to an artifact that is otherwise complete. With `verifies`, checks it slowly.
  virtual absl::Status Emit(std::span<const NamedFunction> functions, bool verifies,
                            StageReporter& reporter, abi::Artifact& artifact) const = 0;

 protected:
  const Target& target() const { return target_; }

 private:
  const Target& target_;
};

// A back end that first chooses schedules, which are plain data, and then lowers each of them.
template <typename Schedule>
class SchedulingBackend : public Backend {
 public:
  using Backend::Backend;

  absl::StatusOr<std::vector<Step>> LowerKernel(Program& program, const Kernel& kernel,
                                                SplitInto split_into) const final {
    OPKILN_ASSIGN_OR_RETURN(const std::vector<Schedule> schedules,
                            Candidates(program, kernel, split_into));
    std::vector<Step> steps;
    for (const Schedule& schedule : schedules) {
      OPKILN_ASSIGN_OR_RETURN(steps.emplace_back(), LowerSchedule(program, kernel, schedule));
    }
    return steps;
  }

 private:
  // Must call `split_into`. Each launch runs exactly one of the schedules.
  virtual absl::StatusOr<std::vector<Schedule>> Candidates(Program& program, const Kernel& kernel,
                                                           SplitInto split_into) const = 0;
  virtual absl::StatusOr<Step> LowerSchedule(Program& program, const Kernel& kernel,
                                             const Schedule& schedule) const = 0;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_BACKENDS_BACKEND_H_
