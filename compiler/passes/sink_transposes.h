#ifndef OPKILN_COMPILER_PASSES_SINK_TRANSPOSES_H_
#define OPKILN_COMPILER_PASSES_SINK_TRANSPOSES_H_

#include "compiler/graph/graph.h"

namespace opkiln {

// A convolution's result has its channels last, and is transposed if its users want them second.
// This moves such transposes down past elementwise work, reductions and windows, so that whatever
// is stored between convolutions has its channels last too:
//
//   exp(transpose(x, [0, 3, 1, 2]))    =>    transpose(exp(x), [0, 3, 1, 2])
//
// An input whose strides put its channels last counts as such a transpose.
Graph SinkTransposes(const Graph& graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_SINK_TRANSPOSES_H_
