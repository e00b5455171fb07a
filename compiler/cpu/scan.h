#ifndef OPKILN_COMPILER_CPU_SCAN_H_
#define OPKILN_COMPILER_CPU_SCAN_H_

#include "compiler/cpu/point.h"

namespace opkiln::cpu {

// The registers that carry one scan through a sweep.
class Scan {
 public:
  // `outside` is the point at which the sweep's loops open.
  Scan(loop::Builder& builder, const Schedule& schedule, const Point& outside, Combiner combiner,
       DType dtype);

  // The running results for `values`. Call it once at each point, in the sweep's order.
  loop::Copies Next(const Point& point, const loop::Copies& values);

 private:
  loop::Builder* builder_;
  const Schedule* schedule_;
  ScalarOp op_;
  loop::Value identity_;
  loop::Copies carries_;  // One for each copy that has rows of its own.
};

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_CPU_SCAN_H_
