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

// Fills in the artifact's steps, scratch sizes and formulas: each step goes in the earliest wave
// that its buffers allow, and scratch buffers that are never live together share memory. Returns
// the distinct functions, which point into `steps`.
std::vector<NamedFunction> PlanLaunch(const Program& program, std::span<const LoweredStep> steps,
                                      abi::Artifact& artifact);

std::string PrintLaunchPlan(const abi::Artifact& artifact);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PLAN_LAUNCH_PLAN_H_
