#include "compiler/backends/cpu/scan.h"

#include <vector>

namespace opkiln::cpu {

using loop::Copies;
using loop::Value;

Scan::Scan(loop::Builder& builder, const Schedule& schedule, const Point& outside,
           Combiner combiner, DType dtype)
    : builder_(&builder),
      schedule_(&schedule),
      op_(CombiningOp(combiner)),
      identity_(builder.Constant({dtype, schedule.lanes}, IdentityBits(combiner, dtype))) {
  for (size_t i = 0; i < outside.copies(); ++i) carries_.push_back(builder.Variable(identity_));
}

// A tail's idle lanes must add nothing, since more of the row may follow it.
Copies Scan::Next(const Point& point, const Copies& values) {
  const int lanes = schedule_->lanes;
  const bool is_along_lanes =
      lanes > 1 && Contains(schedule_->reduced_axes, schedule_->vector_axis);
  Copies results;
  for (size_t copy = 0; copy < point.copies(); ++copy) {
    const Value carry = loop::CopyOf(carries_, copy);
    Value value = builder_->Splat(loop::CopyOf(values, copy), lanes);
    if (is_along_lanes) {
      if (const std::optional<Value> mask = point.MaskOf(copy))
        value = builder_->Select(*mask, value, identity_);
      value = builder_->ScanLanes(op_, value, identity_);
    }
    const Value before = builder_->Get(carry);
    results.push_back(builder_->Binary(op_, before, value));
    // From the lanes' own total, so that the chain from vector to vector is one operation long.
    if (is_along_lanes) value = builder_->Shuffle(value, value, std::vector(lanes, lanes - 1));
    builder_->Set(carry, builder_->Binary(op_, before, value));
  }
  return results;
}

}  // namespace opkiln::cpu
