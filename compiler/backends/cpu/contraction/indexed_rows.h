#ifndef OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_INDEXED_ROWS_H_
#define OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_INDEXED_ROWS_H_

#include <vector>

#include "compiler/backends/cpu/contraction/context.h"

namespace opkiln::cpu {

// Whether a contraction's left operand is one load, of its accumulator's dtype, whose computed
// offset is a part that is the same along M plus one that is the same along K.
bool CanIndexRows(const Program& program, const Kernel& kernel);

// Reads such an operand in place, with a pointer for each row and a table of offsets along K.
class IndexedRows {
 public:
  explicit IndexedRows(ContractionContext& context);

  // Fills the table.
  void MoveToDepth(IndexRange depth);
  // Finds the pointers for the rows of a strip.
  void MoveToRows(loop::Value first, int64_t count);

  loop::Value OffsetAt(loop::Value step);
  loop::Value Read(int row, loop::Value offset);
  // What a later strip will read at this step, if its rows go on as this one's do.
  void Prefetch(loop::Value step);

 private:
  loop::Value OffsetOf(loop::Value row, loop::Value k);

  ContractionContext& c_;
  const Expr& load_;
  const Traversal walk_;
  const loop::Value table_;
  std::vector<loop::Value> rows_;
  loop::Value row_pitch_ = 0;  // Between the first two rows.
};

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_INDEXED_ROWS_H_
