#ifndef OPKILN_COMPILER_PASSES_SPLIT_SCANS_H_
#define OPKILN_COMPILER_PASSES_SPLIT_SCANS_H_

#include "compiler/graph/graph.h"

namespace opkiln {

// One task walks a scan's whole row, so a few very long running sums would leave most cores idle.
// This cuts such a row into blocks, and starts each from the total of those before it:
//
//   y = running_sum(x)   ->   totals = running_sum(reduce_sum(blocks(x)))
//                             y = running_sum(blocks(x), totals[b - 1] added to block b's head)
//
// A length with no divisor from 512 to 8192 stays as it is. Requires a widened graph.
Graph SplitScans(const Graph& graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_SPLIT_SCANS_H_
