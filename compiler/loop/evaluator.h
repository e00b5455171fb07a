#ifndef OPKILN_COMPILER_LOOP_EVALUATOR_H_
#define OPKILN_COMPILER_LOOP_EVALUATOR_H_

#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "abi/artifact.h"
#include "absl/container/inlined_vector.h"
#include "absl/container/node_hash_map.h"
#include "compiler/loop/builder.h"
#include "compiler/scalar/expr.h"

namespace opkiln::loop {

// An expression's values in the unrolled copies of a loop body. A single value serves all copies.
using Copies = absl::InlinedVector<Value, 4>;

inline Value CopyOf(const Copies& copies, size_t copy) {
  return copies[copies.size() == 1 ? 0 : copy];
}

// Emits expressions at one point of a loop nest. Copies are interleaved, so that their chains of
// dependent instructions overlap.
class Evaluator {
 public:
  // What only the back end knows.
  struct Context {
    // Must answer for reductions, and may for any expression whose value is at hand.
    std::function<std::optional<Copies>(ExprId)> lookup;
    // Emits a load, a counter or a scan, which depend on the position.
    std::function<Copies(ExprId, std::span<const Copies* const> operands)> emit;
    // Which lanes of a copy hold real elements, as a bool value.
    std::function<Value(size_t copy)> active_mask;
    size_t copies = 1;
  };

  Evaluator(Builder& builder, const ExprPool& exprs, Context context)
      : builder_(builder), exprs_(exprs), context_(std::move(context)) {}

  // The reference is valid as long as the evaluator.
  const Copies& Evaluate(ExprId id);

 private:
  Copies Compute(ExprId id);
  void Report(abi::StepStatus status, const Copies& fails);

  Builder& builder_;
  const ExprPool& exprs_;
  Context context_;
  absl::node_hash_map<ExprId, Copies> values_;
};

// Joins values pairwise.
Value CombineAll(Builder& builder, Combiner combiner, Copies values);

}  // namespace opkiln::loop

#endif  // OPKILN_COMPILER_LOOP_EVALUATOR_H_
