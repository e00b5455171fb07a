#ifndef OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_SUMS_H_
#define OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_SUMS_H_

#include "compiler/backends/cpu/contraction/context.h"

namespace opkiln::cpu {

// Room for that many elements, as an odd number of vectors. That keeps rows in different sets of
// L1.
Extent OddPitch(Formulas& formulas, const Extent& elements, int64_t lanes);

// A block of a contraction's sums in the thread's scratch, row by row, with room for whole vectors.
class SumBlock {
 public:
  SumBlock(ContractionContext& context, const Extent& max_rows, const Extent& max_columns);
  SumBlock(ContractionContext& context, int64_t max_rows)
      : SumBlock(context, max_rows, context.schedule.block_columns) {}

  void MoveTo(loop::Value first_row, loop::Value first_column);

  loop::Value At(loop::Value row, loop::Value column);
  const Extent& pitch() const { return pitch_; }

  void Clear(IndexRange rows);

  // Runs the epilogue over these finished sums.
  void Finish(IndexRange rows, IndexRange columns);

 private:
  ContractionContext& c_;
  const Extent pitch_;
  const loop::Value memory_;
  loop::Value first_row_ = 0;
  loop::Value first_column_ = 0;
};

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_SUMS_H_
