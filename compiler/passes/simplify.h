#ifndef OPKILN_COMPILER_PASSES_SIMPLIFY_H_
#define OPKILN_COMPILER_PASSES_SIMPLIFY_H_

#include "compiler/graph/graph.h"

namespace opkiln {

// Applies the rules of simplify_rules.h, merges equal nodes and drops dead ones:
//
//   a = pow(x, 2) / 4
//   output y = a + x * x * 0.25    =>    a = x * x * 0.25
//                                        output y = a + a
//
// Afterwards only inputs and constants are empty, and every reduction combines at least two
// elements. Arguments and assignments keep their order.
Graph Simplify(const Graph& graph);

// The same, but it brings no f64 into a graph.
Graph SimplifyWithoutF64(const Graph& graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_SIMPLIFY_H_
