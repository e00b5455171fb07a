#ifndef OPKILN_COMPILER_PASSES_FORM_FMA_H_
#define OPKILN_COMPILER_PASSES_FORM_FMA_H_

#include "compiler/graph/graph.h"

namespace opkiln {

// Joins each float product that has one user, a sum or a difference, with it:
//
//   y = a * b - c    =>    y = fma(a, b, -c)
//
// Deciding this once, before any value is copied or recomputed, makes it round the same way
// everywhere. Nothing is joined on the way to a divisor.
Graph FormFma(const Graph& graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_FORM_FMA_H_
