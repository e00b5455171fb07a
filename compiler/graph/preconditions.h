// What must hold between a graph's dimensions at launch.

#ifndef OPKILN_COMPILER_GRAPH_PRECONDITIONS_H_
#define OPKILN_COMPILER_GRAPH_PRECONDITIONS_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "compiler/graph/graph.h"

namespace opkiln {

// INVALID_ARGUMENT unless the precondition's extent may have this value.
absl::Status CheckPrecondition(const Precondition& precondition, int64_t value);

// The graph's own, and then those under which each node has its type.
std::vector<Precondition> PreconditionsOnShapes(const Graph& graph);

// All that a launch must check: those above, and the limits on the graph's tensors.
std::vector<Precondition> LaunchPreconditions(const Graph& graph);

// What follows directly from one precondition. It never combines two.
class KnownBounds {
 public:
  explicit KnownBounds(const Graph& graph);

  bool IsNeverNegative(const Extent& extent) const;
  // Whether each element of a window node is one of its operand's.
  bool IsInside(const Attributes& window, const Extent& source) const;

 private:
  void NoteNeverNegative(const Extent& extent);

  absl::flat_hash_map<Extent, int64_t> least_;  // By extent without a constant term.
};

// A window is inside its operand if neither of these is negative.
std::vector<Extent> WindowMargins(const Extent& source, const Extent& start, const Extent& length,
                                  int64_t step);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_PRECONDITIONS_H_
