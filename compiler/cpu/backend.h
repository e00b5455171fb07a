// The CPU back end, up to the loop IR.

#ifndef OPKILN_COMPILER_CPU_BACKEND_H_
#define OPKILN_COMPILER_CPU_BACKEND_H_

#include <vector>

#include "compiler/fusion/kernel.h"
#include "compiler/fusion/policy.h"
#include "compiler/plan/step.h"
#include "compiler/target/target.h"

namespace opkiln::cpu {

FusionPolicy PolicyFor(const Target& target);

// As LowerEachKernel. A task is a tile.
absl::StatusOr<std::vector<LoweredStep>> LowerProgram(Program& program, const Target& target);

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_CPU_BACKEND_H_
