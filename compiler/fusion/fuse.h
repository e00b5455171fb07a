#ifndef OPKILN_COMPILER_FUSION_FUSE_H_
#define OPKILN_COMPILER_FUSION_FUSE_H_

#include "compiler/fusion/policy.h"
#include "compiler/graph/graph.h"
#include "compiler/kernel/kernel.h"

namespace opkiln {

// Turns a graph that has been through `RunGraphPasses` into as few passes over memory as `policy`
// allows. The softmax of an f32[128,768] becomes one kernel:
//
//   kernel 0 over i0 < 128, row i1 < 768
//     %0 = x[768*i0 + i1]
//     %1 = exp(%0 - row_max(%0))
//     y[768*i0 + i1] = %1 / row_add(%1)
Program Fuse(const Graph& graph, const FusionPolicy& policy);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_FUSION_FUSE_H_
