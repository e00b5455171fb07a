#ifndef OPKILN_COMPILER_PASSES_WIDEN_H_
#define OPKILN_COMPILER_PASSES_WIDEN_H_

#include "compiler/graph/graph.h"

namespace opkiln {

// Makes f16 and bf16 arithmetic run in f32, with no rounding between operators:
//
//   input x: f16[8]                 input x: f16[8]
//   output y = x * x + 1    =>      w = f32(x)
//                                   output y = f16(w * w + 1)
//
// Half types remain only on inputs, constants, casts and what only moves elements. An explicit cast
// to one rounds. So does an output or an assignment, while other users of its value see it
// unrounded. Arguments and assignments keep their order.
Graph Widen(const Graph& graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_WIDEN_H_
