#ifndef OPKILN_COMPILER_PASSES_SHAPE_CONTRACTIONS_H_
#define OPKILN_COMPILER_PASSES_SHAPE_CONTRACTIONS_H_

#include "compiler/graph/graph.h"

namespace opkiln {

// Gives contractions the shapes that a CPU runs well, where vectors lie along N and threads share
// M and N.
//
// - With few columns, or a result that is only used transposed, the operands change places:
//   `a @ b` becomes `(b.T @ a.T).T`.
// - With a small result and a long K, parts of K become a batch whose results are summed. The parts
//   follow from the shapes alone, so results do not depend on the number of threads.
// - With a K of 1, the contraction is an elementwise product.
Graph ShapeContractions(const Graph& graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_SHAPE_CONTRACTIONS_H_
