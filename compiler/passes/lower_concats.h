#ifndef OPKILN_COMPILER_PASSES_LOWER_CONCATS_H_
#define OPKILN_COMPILER_PASSES_LOWER_CONCATS_H_

#include "compiler/graph/graph.h"

namespace opkiln {

// Replaces each concat, in one of two ways. One of few parts becomes a choice among windows, which
// fuses with its users but computes every part at every element. Otherwise each part is placed in
// memory by itself. A concat that changes a part of an assigned input places only that part.
//
// Without `places_parts`, only the last kind is placed.
Graph LowerConcats(const Graph& graph, bool places_parts);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_LOWER_CONCATS_H_
