// The values that instructions compute. Each function requires operands that have passed the rules.

#ifndef OPKILN_CLIENT_RUNTIME_ASCEND_UNITS_H_
#define OPKILN_CLIENT_RUNTIME_ASCEND_UNITS_H_

#include <cstdint>
#include <span>

#include "abi/tile_program.h"
#include "client/runtime/ascend/fault.h"
#include "client/runtime/ascend/unified_buffer.h"

namespace opkiln::runtime::ascend {

// Floats follow IEEE 754, extremes pass NaN on, and sums are pairwise.
Fault RunVector(abi::tile::Opcode opcode, std::span<const View> views,
                std::span<const int64_t> numbers);

// kCount, kEach, kRunning and kLast.
void RunScalarLoop(abi::tile::Opcode opcode, std::span<const View> views,
                   std::span<const int64_t> numbers);

// An element, extended to 64 bits. A single row or column is repeated.
int64_t IntegerAt(const View& view, int64_t row, int64_t column);

}  // namespace opkiln::runtime::ascend

#endif  // OPKILN_CLIENT_RUNTIME_ASCEND_UNITS_H_
