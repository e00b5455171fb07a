#ifndef OPKILN_COMPILER_PASSES_OVERREAD_VALUES_H_
#define OPKILN_COMPILER_PASSES_OVERREAD_VALUES_H_

#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/graph/op_table.h"

namespace opkiln {

// Whether a node takes its operand's elements from other positions than their own.
constexpr bool IsRead(Op op) { return op == Op::kWindow || op == Op::kUnfold || op == Op::kGather; }
// Whether a node's value is stored in any case, so that a read of it is a load.
bool IsInMemory(Op op);

// By node: whether `LowerIndexing` should store it, because it is wanted at too many different
// positions to be computed again for each. In a chain of three-point stencils, the last step but
// one is wanted at 3 positions, the one before at 9, and so on.
std::vector<bool> OverreadValues(const Graph& graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_OVERREAD_VALUES_H_
