// Decides which values are computed in the same pass over memory.

#ifndef OPKILN_COMPILER_FUSION_GROUPING_H_
#define OPKILN_COMPILER_FUSION_GROUPING_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/fusion/inlining.h"
#include "compiler/fusion/policy.h"

namespace opkiln {

struct Member {
  enum class Role : uint8_t {
    kValue,           // Computed at each position, or once per row.
    kRowReduction,    // Finished within a task, for later members to use.
    kSplitReduction,  // A reduction that is finished only when the kernel is.
    kScan,            // Along the row.
    kContraction,     // First in its group. The others compute values from its result.
    kScatter,         // Alone in its group, which follows the one that computes its base.
  };

  NodeId node = 0;
  Role role = Role::kValue;
  IndexMap map;  // From the group's positions to the node's, or to a scan's rows.
};

struct Group {
  Extent elements;
  std::vector<Member> members;  // Each after those that it uses.
  std::string reason;           // Why its first member joined no earlier group.
};

// Places every node of `results`, every computed leaf and the base of each scatter that
// `shares_with_base` marks in exactly one group. Each group comes after those that it reads from.
std::vector<Group> FormGroups(const Inlining& inlining, std::span<const NodeId> results,
                              const std::vector<bool>& shares_with_base,
                              const FusionPolicy& policy);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_FUSION_GROUPING_H_
