// Lets a scatter into an assigned input touch only the rows that it changes.

#ifndef OPKILN_COMPILER_PASSES_UPDATE_IN_PLACE_H_
#define OPKILN_COMPILER_PASSES_UPDATE_IN_PLACE_H_

#include "compiler/graph/graph.h"

namespace opkiln {

// Where the input is cast to a wider type for a scatter, and the result cast back, casts only the
// rows that have updates. Takes a widened graph.
Graph WidenUpdatedRowsOnly(const Graph& graph);

// Stores the indices and updates of such scatters first, if they read what is being updated.
Graph StoreUpdatesFirst(const Graph& graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_UPDATE_IN_PLACE_H_
