#ifndef OPKILN_COMPILER_PASSES_DECOMPOSE_H_
#define OPKILN_COMPILER_PASSES_DECOMPOSE_H_

#include "compiler/graph/graph.h"

namespace opkiln {

// Rewrites composite operators, and maxima and minima of bools, as primitives:
//
//   y = reduce_mean(x, axes=[1])    =>    y = reduce_sum(x, axes=[1]) / 128
//
// A graph with a composite operator on f16 or bf16 is widened first, since those types cannot hold
// constants such as a count or an epsilon. Arguments and assignments keep their order.
Graph Decompose(const Graph& graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_DECOMPOSE_H_
