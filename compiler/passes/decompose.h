#ifndef OPKILN_COMPILER_PASSES_DECOMPOSE_H_
#define OPKILN_COMPILER_PASSES_DECOMPOSE_H_

#include "compiler/graph/graph.h"

namespace opkiln {

// Rewrites maxima and minima of bools, for which the back ends have no instructions:
//
//   y = reduce_max(b, axes=[1])    =>    y = reduce_max(i32(b), axes=[1]) > 0
//
// Arguments and assignments keep their order.
Graph Decompose(const Graph& graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_DECOMPOSE_H_
