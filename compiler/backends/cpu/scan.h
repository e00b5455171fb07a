#ifndef OPKILN_COMPILER_BACKENDS_CPU_SCAN_H_
#define OPKILN_COMPILER_BACKENDS_CPU_SCAN_H_

#include "compiler/backends/cpu/point.h"

namespace opkiln::cpu {

// The registers that carry one scan through a pass over its row.
class Scan {
 public:
  // `outside` is the point at which the row's loops open.
  Scan(loop::Builder& builder, const Schedule& schedule, const Point& outside, Combiner combiner,
       DType dtype);

  // The running results for `values`. Call it once at each point, in the row's order.
  loop::Copies Next(const Point& point, const loop::Copies& values);

 private:
  loop::Builder* builder_;
  const Schedule* schedule_;
  ScalarOp op_;
  loop::Value identity_;
  loop::Copies carries_;  // One for each copy that has rows of its own.
};

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_SCAN_H_
