// The backward pass of a whole graph.

#ifndef OPKILN_COMPILER_OPS_BACKWARD_H_
#define OPKILN_COMPILER_OPS_BACKWARD_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace opkiln {

// The positions of the inputs with these names, or with none given, of all that are floats.
absl::StatusOr<std::vector<int>> DifferentiatedInputs(const Graph& graph,
                                                      std::span<const std::string> names);

// Takes the graph's inputs, and then `grad.NAME` for each output that is a float. Gives `grad.NAME`
// for the inputs at `positions`. It computes again what it needs of the forward pass. The graph
// must come from an importer or from here, since passes drop the gradient rules.
absl::StatusOr<Graph> Backward(const Graph& graph, std::span<const int> positions);

// The same, where the backward pass reads what is costly to compute again, or is stored anyway.
struct ForwardAndBackward {
  Graph forward;           // With more outputs.
  Graph backward;          // With more inputs,
  std::vector<int> saved;  // which are the forward outputs at these positions.
};
absl::StatusOr<ForwardAndBackward> SplitBackward(const Graph& graph,
                                                 std::span<const int> positions);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_OPS_BACKWARD_H_
