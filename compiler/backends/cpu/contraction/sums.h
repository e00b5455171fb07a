#ifndef OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_SUMS_H_
#define OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_SUMS_H_

#include "compiler/backends/cpu/contraction/context.h"

namespace opkiln::cpu {

// A block of a contraction's sums in the thread's scratch, row by row, with room for whole vectors.
class SumBlock {
 public:
  SumBlock(ContractionContext& context, int64_t max_rows);

  void MoveTo(loop::Value first_row, loop::Value first_column);

  loop::Value At(loop::Value row, loop::Value column);
  int64_t pitch() const { return pitch_; }

  // Runs the epilogue over these finished sums.
  void Finish(IndexRange rows, IndexRange columns);

 private:
  ContractionContext& c_;
  const int64_t pitch_;
  const loop::Value memory_;
  loop::Value first_row_ = 0;
  loop::Value first_column_ = 0;
};

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_SUMS_H_
