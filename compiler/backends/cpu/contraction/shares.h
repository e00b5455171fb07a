// Shares a contraction among the threads of a launch.

#ifndef OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_SHARES_H_
#define OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_SHARES_H_

#include "compiler/backends/cpu/contraction/context.h"

namespace opkiln::cpu {

// Only the order of magnitude matters: it decides how many threads are worth waking.
inline constexpr int64_t kVectorProductsPerNanosecond = 5;
inline constexpr int64_t kMinTaskNanoseconds = 8000;

// Any cut makes more threads pack the same operand, so there is just one task for each thread. The
// columns are cut into blocks, and each task takes an equal run of the row groups of those blocks,
// matrix after matrix. No element's sum depends on which task computes it.
class Shares {
 public:
  // No block of columns is wider than `max_columns`, if that is given.
  Shares(ContractionContext& context, std::optional<int64_t> max_columns);

  // Sets the context's batch indices for each call.
  void ForEachBlock(absl::FunctionRef<void(IndexRange rows, IndexRange columns)> body);

  Step FinishStep();

 private:
  ContractionContext& c_;
  Extent matrices_;
  Extent groups_;  // Of rows, in one matrix.
  Extent panels_;  // Columns of register tiles, in one matrix.
  Extent nanoseconds_;
  Extent tasks_;
  Extent column_blocks_ = 1;
};

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_SHARES_H_
