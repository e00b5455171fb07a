#ifndef OPKILN_COMPILER_PASSES_FOLD_TABLES_H_
#define OPKILN_COMPILER_PASSES_FOLD_TABLES_H_

#include "compiler/graph/graph.h"

namespace opkiln {

// Computes on the reference interpreter what depends only on tables and constants:
//
//   a: i32[2, 1] = [[1], [5]]
//   y = maximum(a, [3, 4])        =>    y: i32[2, 2] = [[3, 4], [5, 5]]
//
// A barrier is folded even if it depends on positions, and on no table.
//
// A node stays as it is if it or an operand is large, if the graph has used up its share of work,
// or if computing it fails. `graph` is decomposed and widened.
Graph FoldTables(const Graph& graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_FOLD_TABLES_H_
