#ifndef OPKILN_COMPILER_BACKENDS_CPU_ACCUMULATOR_H_
#define OPKILN_COMPILER_BACKENDS_CPU_ACCUMULATOR_H_

#include "compiler/backends/cpu/point.h"
#include "compiler/backends/cpu/schedule.h"
#include "compiler/loop/builder.h"
#include "compiler/loop/evaluator.h"

namespace opkiln::cpu {

// The registers in which one reduction runs during a pass over a row, one for each copy of the
// body.
class Accumulator {
 public:
  // `outside` is the point at which the pass's loops open.
  Accumulator(loop::Builder& builder, const Schedule& schedule, const Point& outside,
              Combiner combiner, DType dtype);

  // Only a float sum gains from blocks.
  bool wants_blocks() const { return !totals_.empty(); }

  void Add(const Point& point, const loop::Copies& values);
  // Moves the running sums into totals, so that no chain of additions grows long.
  void EndBlock();
  // The results at the outside point.
  loop::Copies Finish();

 private:
  // Reads the running values, joining those that belong to one result.
  loop::Copies Gather();

  loop::Builder& builder_;
  const Schedule& schedule_;
  Combiner combiner_;
  loop::Value identity_;
  loop::Copies running_;
  loop::Copies totals_;
  bool has_blocks_ = false;
};

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_ACCUMULATOR_H_
