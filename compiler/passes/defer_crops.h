#ifndef OPKILN_COMPILER_PASSES_DEFER_CROPS_H_
#define OPKILN_COMPILER_PASSES_DEFER_CROPS_H_

#include "compiler/graph/graph.h"

namespace opkiln {

// A blocked layout pads its channels, and reading it crops them again, which leaves a kernel to
// divide each channel into a block and a lane. A reduction that keeps the channels can run over the
// padding instead, and crop its result:
//
//   reduce_sum(relu(window(x, axis=1, length=120)), [0, 2])
//   ->  window(reduce_sum(relu(x), [0, 2]), axis=0, length=120)
Graph DeferCrops(const Graph& graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_DEFER_CROPS_H_
