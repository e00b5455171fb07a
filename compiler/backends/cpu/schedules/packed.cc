#include <algorithm>
#include <span>

#include "base/arithmetic.h"
#include "compiler/backends/cpu/schedules/rules.h"
#include "compiler/kernel/stages.h"

namespace opkiln::cpu {
namespace {

// Whether one load and a shuffle serve each operand of a packed vector.
bool AllAreCompact(const Kernel& kernel, const Schedule& packed) {
  const auto inside = [&](const Shape& strides) {
    return std::span(strides).subspan(packed.vector_axis);
  };
  const auto is_compact = [&](const Access& load) {
    if (load.is_indirect) return false;
    const int64_t limit = int64_t{2} * packed.lanes;
    return std::ranges::all_of(inside(load.strides),
                               [&](const Extent& stride) { return stride.IsAtMost(limit); }) &&
           std::ranges::max(packed.PackedOffsets(load.strides)) < limit;
  };
  const auto is_uniform = [&](const Iota& iota) {
    return VaryingAxes(iota.strides) < AxisBit(packed.vector_axis);
  };
  return std::ranges::all_of(kernel.loads, is_compact) &&
         std::ranges::all_of(kernel.iotas, is_uniform);
}

}  // namespace

std::optional<Schedule> PackedSchedule(const KernelFacts& facts) {
  const Kernel& kernel = facts.kernel;
  Schedule schedule = {.kind = Packed{}, .lanes = facts.full_lanes};
  std::vector<int>& extents = std::get<Packed>(schedule.kind).extents;
  int axis = facts.inner;
  for (; axis > 0 && kernel.extents[axis].IsAtMost(schedule.lanes / schedule.LanesPerIndex());
       --axis)
    extents.insert(extents.begin(), static_cast<int>(kernel.extents[axis].value()));
  schedule.vector_axis = schedule.unroll_axis = axis;

  const bool fills_more_lanes =
      extents.size() > 1 || (!extents.empty() && schedule.WidthOf(axis) > 1);
  // A reduction must take all lanes, and no pass may follow it.
  const AxisSet in_vector = kernel.all_axes() & ~(AxisBit(axis) - 1);
  const AxisSet reduced = kernel.row() != 0 ? kernel.row() : kernel.split_axes();
  if (!fills_more_lanes || (reduced != 0 && (in_vector & ~reduced) != 0) || kernel.scans() ||
      PlanStages(facts.program, kernel).stages.size() > 1 || !AllAreCompact(kernel, schedule)) {
    return std::nullopt;
  }
  schedule.unroll = facts.Unroll(CeilDiv(facts.Length(axis), schedule.WidthOf(axis)));
  schedule.reduced_axes = kernel.row() != 0 ? kernel.row() : facts.SplitRunFrom(facts.inner);
  schedule.order = facts.Order(schedule.reduced_axes);
  return schedule;
}

}  // namespace opkiln::cpu
