// The flags and barriers that order a core's pipes.
//
// The vector pipe is the hub: each of the others is ordered against it alone. Streams use their
// slot's number as the event, and all else waits at once.

#ifndef OPKILN_COMPILER_BACKENDS_ASCEND_FLAGS_H_
#define OPKILN_COMPILER_BACKENDS_ASCEND_FLAGS_H_

#include <vector>

#include "abi/tile_program.h"

namespace opkiln::ascend {

using Instructions = std::vector<abi::tile::Instruction>;

// One trip of a double-buffered loop, which leaves `slot` flipped.
Instructions StreamTrip(abi::tile::Number slot, Instructions loads, Instructions body,
                        Instructions stores);

// A function with such trips: all slots start free, and it ends when they are free again.
Instructions WithStreams(abi::tile::Number slot, Instructions function);

// Orders all that is no stream. Requires addresses, since tiles that share one depend on each
// other.
void Synchronize(abi::tile::Function& function);

}  // namespace opkiln::ascend

#endif  // OPKILN_COMPILER_BACKENDS_ASCEND_FLAGS_H_
