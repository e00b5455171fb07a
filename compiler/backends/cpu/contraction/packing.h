// Evaluates blocks of a contraction's operands into the thread's scratch.

#ifndef OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_PACKING_H_
#define OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_PACKING_H_

#include "compiler/backends/cpu/contraction/context.h"

namespace opkiln::cpu {

// From two vectors of 16-bit factors, one with a pair in each lane.
loop::Value Pairs(StepBuilder& builder, loop::Value first, loop::Value second);

// Rows of the left operand, each contiguous along K and followed by zeros up to a whole vector.
class PackedRows {
 public:
  PackedRows(ContractionContext& context, int64_t max_rows, const Extent& max_depth);

  void Pack(IndexRange rows, IndexRange depth);

  // Of the last block that was packed.
  loop::Value At(loop::Value row, loop::Value k);
  const Extent& pitch() const { return pitch_; }

 private:
  ContractionContext& c_;
  Extent pitch_;
  loop::Value memory_;
  loop::Value first_row_ = 0;
  loop::Value first_k_ = 0;
};

// A block of the right operand, in panels as wide as the register tile. A panel holds the tile's
// vectors for one step along K after another. A pair of factors is one u32.
class PackedPanels {
 public:
  // Both limits are whole steps of the packing.
  PackedPanels(ContractionContext& context, const Extent& max_depth, const Extent& max_columns);

  void Pack(IndexRange columns, IndexRange depth);

  // A column's element for the first step of the last block that was packed.
  loop::Value At(loop::Value column);

 private:
  ContractionContext& c_;
  const Extent steps_;
  const loop::Value memory_;
  loop::Value first_column_ = 0;
};

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_PACKING_H_
