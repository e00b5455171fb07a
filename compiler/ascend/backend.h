// The back end for the vector cores of Ascend chips.

#ifndef OPKILN_COMPILER_ASCEND_BACKEND_H_
#define OPKILN_COMPILER_ASCEND_BACKEND_H_

#include <vector>

#include "abi/artifact.h"
#include "absl/status/statusor.h"
#include "compiler/fusion/kernel.h"
#include "compiler/graph/graph.h"
#include "compiler/plan/step.h"
#include "compiler/target/target.h"

namespace opkiln::ascend {

// Names the first node whose dtype the chip lacks. The graph is the request's, before any pass.
absl::Status CheckDTypes(const Graph& graph, const Target& target);

// Its tasks are cores.
struct Step : StepPlan {
  abi::tile::Function function;
};

struct Lowered {
  Program program;
  std::vector<Step> steps;
};

// Fuses and tiles a graph that has been through `GraphPasses` for this target. The two go together
// here, since only tiling shows whether a fused kernel fits the buffer.
absl::StatusOr<Lowered> LowerGraph(const Graph& graph, const Target& target);

// Fills in the artifact's launch plan and its tile program.
void PlanLaunch(const Lowered& lowered, abi::Artifact& artifact);

}  // namespace opkiln::ascend

#endif  // OPKILN_COMPILER_ASCEND_BACKEND_H_
