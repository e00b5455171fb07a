#ifndef OPKILN_COMPILER_PASSES_LOWER_INDEXING_H_
#define OPKILN_COMPILER_PASSES_LOWER_INDEXING_H_

#include "compiler/graph/graph.h"

namespace opkiln {

// Replaces windows, gathers and strided inputs with fetches from memory. On the way it moves them
// through views and elementwise operators, so that what they read need not be stored:
//
//   y = window(exp(x), axis=0, start=2, length=5)    =>    y = exp(fetch(x, true, 0, start=2))
//
// Padding undoes a slice of the same tensor, so elementwise work on a blocked layout runs in that
// layout. `graph` is decomposed, widened and simplified.
Graph LowerIndexing(const Graph& graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_LOWER_INDEXING_H_
