#ifndef OPKILN_COMPILER_FUSION_KERNEL_BUILDER_H_
#define OPKILN_COMPILER_FUSION_KERNEL_BUILDER_H_

#include <span>
#include <vector>

#include "compiler/fusion/grouping.h"
#include "compiler/fusion/inlining.h"
#include "compiler/kernel/kernel.h"

namespace opkiln {

// Where one node's value is in memory.
struct NodeBuffers {
  BufferId source = -1;                // What users of a leaf read.
  std::vector<BufferId> destinations;  // What the node's kernel writes.
};

// Spells out a group as scalar expressions. `node_buffers` is by node.
Kernel BuildKernel(const Inlining& inlining, const Group& group,
                   std::span<const NodeBuffers> node_buffers, const FusionPolicy& policy);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_FUSION_KERNEL_BUILDER_H_
