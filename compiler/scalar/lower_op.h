// Spells the graph's elementwise operators as scalar expressions.

#ifndef OPKILN_COMPILER_SCALAR_LOWER_OP_H_
#define OPKILN_COMPILER_SCALAR_LOWER_OP_H_

#include <span>

#include "compiler/graph/graph.h"
#include "compiler/scalar/term.h"

namespace opkiln {

// `node` is a constant or an elementwise primitive of a widened graph.
Term LowerElementwise(ExprPool& pool, const Node& node, std::span<const Term> operands);

// A bool is one bit in a register and one byte in memory.
constexpr DType MemoryDType(DType dtype) { return dtype == DType::kBool ? DType::kU8 : dtype; }

// With the meaning of Op::kCast.
Term Cast(Term x, DType to);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_SCALAR_LOWER_OP_H_
