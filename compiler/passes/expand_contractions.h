#ifndef OPKILN_COMPILER_PASSES_EXPAND_CONTRACTIONS_H_
#define OPKILN_COMPILER_PASSES_EXPAND_CONTRACTIONS_H_

#include "absl/status/status.h"
#include "compiler/graph/graph.h"

namespace opkiln {

// For a back end with no kernel for contractions: each becomes a sum over a broadcast product,
// which its schedules for reductions then tile. Fusion never stores that product.
//
//   y = contract(a, b, dtype=f32)  ->  y = reduce_sum(a[:, :, None] * b[None, :, :], axes=1)
Graph ExpandContractions(const Graph& graph);

// Refuses a graph in which such a product would pass the limits on a tensor.
absl::Status CheckExpandable(const Graph& graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_EXPAND_CONTRACTIONS_H_
