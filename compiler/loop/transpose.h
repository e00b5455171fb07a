#ifndef OPKILN_COMPILER_LOOP_TRANSPOSE_H_
#define OPKILN_COMPILER_LOOP_TRANSPOSE_H_

#include <vector>

#include "compiler/loop/builder.h"

namespace opkiln::loop {

// Transposes a square of vectors in registers: lane j of result i is lane i of row j. There are as
// many rows as lanes, a power of two.
std::vector<Value> Transpose(Builder& builder, std::vector<Value> rows);

}  // namespace opkiln::loop

#endif  // OPKILN_COMPILER_LOOP_TRANSPOSE_H_
