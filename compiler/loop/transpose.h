#ifndef OPKILN_COMPILER_LOOP_TRANSPOSE_H_
#define OPKILN_COMPILER_LOOP_TRANSPOSE_H_

#include <span>
#include <vector>

#include "compiler/loop/builder.h"

namespace opkiln::loop {

// Transposes a square of vectors in registers: lane j of result i is lane i of row j. There are as
// many rows as lanes, a power of two.
std::vector<Value> Transpose(Builder& builder, std::vector<Value> rows);

// A vector whose lane i is lane `picks[i]` of the vectors laid end to end. Any lanes beyond the
// picks hold some other of those values.
Value PickLanes(Builder& builder, std::span<const Value> vectors, std::span<const int> picks);

}  // namespace opkiln::loop

#endif  // OPKILN_COMPILER_LOOP_TRANSPOSE_H_
