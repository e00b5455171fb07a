#include "compiler/backends/cpu/schedules/rules.h"

namespace opkiln::cpu {

// Rows this short waste lanes, and reducing across lanes would cost more than the rows do.
std::optional<Schedule> ShortRowsSchedule(const KernelFacts& facts) {
  constexpr int64_t kMaxShortRow = 16;
  const Kernel& kernel = facts.kernel;
  const int inner = facts.inner;
  if (inner == 0 || kernel.split_axes() != 0 || (kernel.row() & ~AxisBit(inner)) != 0)
    return std::nullopt;
  const Extent& length = kernel.extents[inner];
  const int64_t limit = kernel.row() != 0 ? kMaxShortRow : facts.full_lanes / 2 - 1;
  if (length.MayExceed(limit) || length.value() * facts.work > kMaxBodyWork ||
      kernel.extents[inner - 1].IsAtMost(facts.full_lanes - 1))
    return std::nullopt;
  return Schedule{.kind = ShortRows{},
                  .order = facts.Order(),
                  .reduced_axes = kernel.row(),
                  .vector_axis = inner - 1,
                  .lanes = facts.LanesAlong(inner - 1),
                  .unroll_axis = inner,
                  .unroll = static_cast<int>(length.value())};
}

}  // namespace opkiln::cpu
