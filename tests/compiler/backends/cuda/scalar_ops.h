#ifndef OPKILN_TESTS_COMPILER_BACKENDS_CUDA_SCALAR_OPS_H_
#define OPKILN_TESTS_COMPILER_BACKENDS_CUDA_SCALAR_OPS_H_

#include <cstdint>
#include <span>

#include "compiler/scalar/scalar_op.h"

namespace opkiln::testing {

// Applies `op` to each position of the operands, which hold zero-extended bits. `from` is the dtype
// of the first operand. An op with fewer than three operands ignores the others.
void ApplyScalarOp(ScalarOp op, DType from, DType to, const uint64_t* a, const uint64_t* b,
                   const uint64_t* c, std::span<uint64_t> results);

}  // namespace opkiln::testing

#endif  // OPKILN_TESTS_COMPILER_BACKENDS_CUDA_SCALAR_OPS_H_
