#include <algorithm>
#include <set>
#include <vector>

#include "compiler/backends/cpu/schedules/rules.h"

namespace opkiln::cpu {

// The loops of a long row, and a reduction across all lanes, cost several times what a short row
// does.
std::vector<Schedule> OneVectorSchedules(const KernelFacts& facts) {
  constexpr int kFewLanes = 4;
  const Kernel& kernel = facts.kernel;
  const int inner = facts.inner;
  const bool is_by_row =
      kernel.Is<MapKernel>() || (kernel.row() == AxisBit(inner) && kernel.split_axes() == 0);
  const auto* const reduction = std::get_if<ReductionKernel>(&kernel.kind);
  const bool sums_columns = reduction != nullptr && reduction->may_split && inner > 0 &&
                            reduction->axes == AxisBit(inner) - 1;
  if ((!is_by_row && !sums_columns) || inner == 0 || kernel.extents[inner].is_static() ||
      kernel.extents[inner].factor() > facts.full_lanes / 2 || kernel.shape ||
      facts.work > kMaxBodyWork / kMaxUnroll)
    return {};
  const AxisSet reduced = sums_columns ? reduction->axes : kernel.row();
  std::vector<Schedule> schedules;
  // Two registers count as one vector.
  for (const int lanes : std::set{std::min(kFewLanes, facts.full_lanes), facts.full_lanes,
                                  std::min(2 * facts.full_lanes, kMaxLanes)}) {
    schedules.push_back({.kind = OneVector{},
                         .order = facts.Order(reduced),
                         .reduced_axes = reduced,
                         .vector_axis = inner,
                         .lanes = lanes,
                         .unroll_axis = inner});
  }
  if (is_by_row && facts.Unroll(2) == 2) {
    // One short row alone would wait on its own chain of operations.
    schedules.front().unroll_axis = inner - 1;
    schedules.front().unroll = 2;
  }
  return schedules;
}

}  // namespace opkiln::cpu
