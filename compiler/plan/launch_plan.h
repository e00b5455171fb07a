#ifndef OPKILN_COMPILER_PLAN_LAUNCH_PLAN_H_
#define OPKILN_COMPILER_PLAN_LAUNCH_PLAN_H_

#include <span>
#include <string>
#include <vector>

#include "abi/artifact.h"
#include "compiler/fusion/kernel.h"
#include "compiler/plan/step.h"

namespace opkiln {

struct NamedFunction {
  std::string symbol;
  const loop::Function* function;
};

struct NamedStep {
  std::string symbol;
  const StepPlan* plan;
  uint32_t block_threads = 0;
};

// Fills in the artifact's steps, scratch sizes and formulas: each step goes in the earliest wave
// that its buffers allow, and scratch buffers that are never live together share memory.
void PlanSteps(const Program& program, std::span<const NamedStep> steps, abi::Artifact& artifact);

// The same for steps in the loop IR. Returns the distinct functions, which point into `steps`.
std::vector<NamedFunction> PlanLaunch(const Program& program, std::span<const LoweredStep> steps,
                                      abi::Artifact& artifact);

std::string PrintLaunchPlan(const abi::Artifact& artifact);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PLAN_LAUNCH_PLAN_H_
