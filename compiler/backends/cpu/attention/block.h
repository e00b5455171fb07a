#ifndef OPKILN_COMPILER_BACKENDS_CPU_ATTENTION_BLOCK_H_
#define OPKILN_COMPILER_BACKENDS_CPU_ATTENTION_BLOCK_H_

#include <map>

#include "compiler/backends/cpu/ranges.h"

namespace opkiln::cpu {

// A matrix in the thread's scratch. Its strides are in the elements of its pointer.
struct ScratchMatrix {
  loop::Value pointer = 0;
  Extent row_stride;
  Extent column_stride = 1;

  loop::Value At(StepBuilder& builder, loop::Value row, loop::Value column) const {
    return builder.Moved(builder.Moved(pointer, row, row_stride), column, column_stride);
  }
};

// A product over the queries takes whole tiles of keys, which have no more rows than this.
inline constexpr int kZerosAfterRow = 8;

// By buffer: its values for the current block's queries, counted from 0, and for all keys.
using BlockValues = std::map<BufferId, ScratchMatrix>;

struct QueryBlock {
  loop::Value matrix = 0;
  IndexRange queries;
  // Those that are not skipped. They begin with a whole vector.
  IndexRange keys;
};

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_ATTENTION_BLOCK_H_
