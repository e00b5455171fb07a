#ifndef OPKILN_COMPILER_FUSION_LEAF_DEPTHS_H_
#define OPKILN_COMPILER_FUSION_LEAF_DEPTHS_H_

#include <vector>

#include "compiler/fusion/inlining.h"

namespace opkiln {

// By node: a number that is larger than that of each computed leaf that it needs. Leaves are placed
// in this order. The work between an attention's products waits until all of it can start, so that
// it becomes one kernel.
std::vector<int> LeafDepths(const Inlining& inlining);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_FUSION_LEAF_DEPTHS_H_
