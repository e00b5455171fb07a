#include "compiler/fusion/leaf_depths.h"

#include <algorithm>

namespace opkiln {
namespace {

// Each round settles one more attention of a chain. This keeps the work linear.
constexpr size_t kMaxDepthRounds = 64;

int DepthAfter(const Inlining& inlining, const std::vector<int>& depths, NodeId id) {
  return depths[id] + (inlining.IsComputedLeaf(id) ? 1 : 0);
}

void RaiseAboveOperands(const Inlining& inlining, std::vector<int>& depths) {
  for (NodeId id = 0; id < std::ssize(depths); ++id) {
    for (const NodeId operand : inlining.graph().nodes[id].operands)
      depths[id] = std::max(depths[id], DepthAfter(inlining, depths, operand));
  }
}

// Returns whether it changed any.
bool DelaySoftmaxes(const Inlining& inlining, std::vector<int>& depths) {
  const AttentionPatterns& attention = inlining.attention();
  bool has_changed = false;
  for (const std::vector<NodeId>& softmax : attention.softmaxes()) {
    int start = 0;
    for (const NodeId id : softmax) {
      for (const NodeId operand : inlining.graph().nodes[id].operands) {
        if (!attention.IsBetweenProducts(operand))
          start = std::max(start, DepthAfter(inlining, depths, operand));
      }
    }
    for (const NodeId id : softmax) {
      has_changed |= depths[id] < start;
      depths[id] = std::max(depths[id], start);
    }
  }
  return has_changed;
}

}  // namespace

std::vector<int> LeafDepths(const Inlining& inlining) {
  std::vector<int> depths(inlining.graph().nodes.size(), 0);
  RaiseAboveOperands(inlining, depths);
  for (size_t round = 0; round < kMaxDepthRounds && DelaySoftmaxes(inlining, depths); ++round)
    RaiseAboveOperands(inlining, depths);
  return depths;
}

}  // namespace opkiln
