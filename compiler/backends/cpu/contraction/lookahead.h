#ifndef OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_LOOKAHEAD_H_
#define OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_LOOKAHEAD_H_

#include <optional>

#include "compiler/backends/cpu/contraction/context.h"

namespace opkiln::cpu {

// Prefetches the block of an operand that comes next, a few lines at a time, so that memory works
// while the core computes. A burst of prefetches would stall the core as loads do.
class Lookahead {
 public:
  struct Block {
    loop::Value matrices_ahead = 0;
    IndexRange across;  // Along M for the left operand, and N for the right one.
    IndexRange depth;
  };

  // Does nothing for an operand that is contiguous along neither `axis` nor K.
  Lookahead(ContractionContext& context, ExprId operand, int axis);

  // The block may lie outside the operand. `calls` calls of `Advance` are to follow.
  void Start(const Block& block, loop::Value calls);
  void Advance();

 private:
  int64_t LineElements() const;

  ContractionContext& c_;
  const int axis_;
  const Access* load_;
  // The block is a number of contiguous runs.
  loop::Value first_ = 0;
  Extent pitch_;
  loop::Value run_length_ = 0;
  loop::Value lines_per_call_ = 0;
  // Variables. The first two are in elements.
  loop::Value run_ = 0;
  loop::Value place_in_run_ = 0;
  loop::Value lines_left_ = 0;
};

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_LOOKAHEAD_H_
