// How a CPU runs an attention kernel: plain data, and the rules that choose it.

#ifndef OPKILN_COMPILER_BACKENDS_CPU_ATTENTION_SCHEDULE_H_
#define OPKILN_COMPILER_BACKENDS_CPU_ATTENTION_SCHEDULE_H_

#include <optional>
#include <string>
#include <vector>

#include "compiler/backends/cpu/contraction/schedule.h"
#include "compiler/backends/cpu/schedule.h"

namespace opkiln::cpu {

struct AttentionSchedule {
  // The queries of one block. It holds the scores of all keys.
  int64_t block_rows = 1;
  // By part. Of each, only the routes, the factors and the tile apply.
  std::vector<ContractionSchedule> scores;
  std::vector<ContractionSchedule> products;
  Schedule softmax;
  // A condition in the softmax that needs no scores, and without which a score adds nothing to any
  // result. A block skips the keys before the first and after the last for which it holds.
  std::optional<ExprId> mask;
};

AttentionSchedule ChooseAttentionSchedule(Program& program, const Kernel& kernel,
                                          const Target& target);

// Whether a product's left operand is the scores transposed, so that it sums over the queries.
bool SumsOverQueries(const Kernel& product);

std::string Print(const AttentionSchedule& schedule);

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_ATTENTION_SCHEDULE_H_
