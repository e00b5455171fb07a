#ifndef OPKILN_COMPILER_PLAN_LAUNCH_PLAN_H_
#define OPKILN_COMPILER_PLAN_LAUNCH_PLAN_H_

#include <string>
#include <vector>

#include "abi/artifact.h"
#include "compiler/kernel/kernel.h"
#include "compiler/plan/step.h"

namespace opkiln {

// Sets the artifact's steps, scratch sizes and formulas. Each step goes in the earliest wave that
// its buffers and `runs_alone` allow, and scratch buffers that are never live together share
// memory. Returns the steps' functions, of which equal ones appear once.
std::vector<NamedFunction> PlanLaunch(Program& program, std::vector<Step> steps,
                                      abi::Artifact& artifact);

std::string PrintLaunchPlan(const abi::Artifact& artifact);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PLAN_LAUNCH_PLAN_H_
