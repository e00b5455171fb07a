#include <algorithm>

#include "compiler/backends/cpu/schedules/rules.h"

namespace opkiln::cpu {

// Lanes run along whichever of the two contiguous axes leaves fewer operands to transpose.
std::optional<Schedule> TransposedSchedule(const KernelFacts& facts) {
  const Kernel& kernel = facts.kernel;
  const int inner = facts.inner;
  const std::optional<int> other = facts.program.TransposedAxis(kernel, /*may_be_padded=*/true);
  if (!other || facts.full_lanes * facts.work > kMaxBodyWork) return std::nullopt;
  const auto transposes = [&](int vector_axis) {
    const auto is_strided = [&](const Access& load) {
      return load.strides[vector_axis].MayExceed(1);
    };
    return std::ranges::count_if(kernel.loads, is_strided) +
           (vector_axis == inner ? 0 : std::ssize(kernel.stores));
  };
  const bool has_short_side =
      std::min(facts.Length(inner), facts.Length(*other)) < facts.full_lanes;
  const bool runs_along_other = has_short_side ? facts.Length(inner) < facts.Length(*other)
                                               : transposes(*other) < transposes(inner);
  const int vector_axis = runs_along_other ? *other : inner;
  const int unroll_axis = runs_along_other ? inner : *other;
  const int lanes = facts.LanesAlong(vector_axis);
  return Schedule{.kind = Transposed{},
                  .order = facts.Order(AxisBit(*other) | AxisBit(inner)),
                  .vector_axis = vector_axis,
                  .lanes = lanes,
                  .unroll_axis = unroll_axis,
                  .unroll = static_cast<int>(std::min<int64_t>(facts.Length(unroll_axis), lanes))};
}

}  // namespace opkiln::cpu
