// Lays a function's tiles out in the unified buffer.

#ifndef OPKILN_COMPILER_BACKENDS_ASCEND_ADDRESSES_H_
#define OPKILN_COMPILER_BACKENDS_ASCEND_ADDRESSES_H_

#include <cstdint>
#include <string>

#include "compiler/backends/ascend/builder.h"

namespace opkiln::ascend {

// Two slots of loads, two of stores, and then temporaries and scratch, which share what they can.
struct BufferMap {
  int64_t in_slot_bytes = 0;
  int64_t out_slot_bytes = 0;
  int64_t temporary_bytes = 0;

  int64_t bytes() const { return 2 * (in_slot_bytes + out_slot_bytes) + temporary_bytes; }
};

// The addresses mean something only if the result fits the buffer.
BufferMap AssignAddresses(Draft& draft);

// One line for each place that holds a tile, in order of address.
std::string Print(const BufferMap& map, const Draft& draft);

}  // namespace opkiln::ascend

#endif  // OPKILN_COMPILER_BACKENDS_ASCEND_ADDRESSES_H_
