#include "compiler/backends/cpu/choose_schedule.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/status_macros.h"
#include "compiler/backends/cpu/schedules/rules.h"
#include "compiler/backends/cpu/stores.h"
#include "compiler/backends/cpu/tiles.h"

namespace opkiln::cpu {
namespace {

// Less than this is likely to wait in the cores' own caches.
constexpr int64_t kMinBytesToPrefetch = 4 << 20;

// For each kind of kernel, the rules to try, best first.
using Rules = std::vector<std::optional<Schedule> (*)(const KernelFacts&)>;
Rules RulesFor(const MapKernel& /*kind*/) {
  return {PackedSchedule, TransposedSchedule, ShortRowsSchedule, SegmentedSchedule};
}
Rules RulesFor(const RowKernel& /*kind*/) { return {PackedSchedule, ShortRowsSchedule}; }
Rules RulesFor(const ReductionKernel& /*kind*/) { return {PackedSchedule}; }
// It has schedules of another type, and never comes here.
Rules RulesFor(const ContractionKernel& /*kind*/) { return {}; }
Rules RulesFor(const ScatterKernel& /*kind*/) { return {}; }

Schedule ApplyRules(const KernelFacts& facts) {
  // A caller's tile is laid on the axes as they are.
  if (facts.kernel.shape) return ContiguousSchedule(facts);
  for (const auto rule :
       std::visit([](const auto& kind) { return RulesFor(kind); }, facts.kernel.kind)) {
    if (std::optional<Schedule> schedule = rule(facts)) return *std::move(schedule);
  }
  return ContiguousSchedule(facts);
}

// Whether this is a map that only ever moves forward in memory, as a core expects by itself.
bool ReadsInOrder(const Kernel& kernel, const Schedule& schedule) {
  const auto is_in_order = [](const Access& load) {
    auto moving =
        load.strides | std::views::filter([](const Extent& stride) { return stride != 0; });
    return std::ranges::is_sorted(std::views::reverse(moving), IsLikelyLess);
  };
  return kernel.row() == 0 && kernel.split_axes() == 0 && !schedule.transposes() &&
         std::ranges::all_of(kernel.loads, is_in_order);
}

// The axes whose last step may cover elements again. That must change nothing and waste little.
AxisSet OverlappedAxes(const Program& program, const Kernel& kernel, const Schedule& schedule) {
  constexpr int64_t kMinStepsToOverlap = 8;
  const auto accumulates = [&](const Store& store) {
    return store.combiner || kernel.scatters() ||
           program.buffers[store.access.buffer].overwrites_input;
  };
  if (kernel.shape || !schedule.segments().empty() ||
      std::ranges::any_of(kernel.stores, accumulates))
    return 0;
  AxisSet axes = 0;
  for (const int axis : {schedule.vector_axis, schedule.unroll_axis}) {
    const Extent& extent = kernel.extents[axis];
    const int64_t step = schedule.StepOf(axis);
    const bool must_stay_aligned = schedule.streams_above && axis == schedule.vector_axis;
    if (extent.is_static() && extent.value() % step != 0 &&
        !Contains(schedule.reduced_axes, axis) && !must_stay_aligned &&
        extent.value() > (schedule.transposes() ? step : kMinStepsToOverlap * step)) {
      axes |= AxisBit(axis);
    }
  }
  return axes;
}

}  // namespace

absl::StatusOr<Schedule> ChooseSchedule(Program& program, const Kernel& kernel,
                                        const Target& target) {
  Schedule schedule = ApplyRules(KernelFacts(program, kernel, target));
  const auto can_stream = [&](const Store& store) {
    return CanStream(program, kernel, schedule, store);
  };
  if (target.has_streaming_stores &&
      program.BytesMoved(kernel).MayExceed(target.last_level_bytes) &&
      std::ranges::any_of(kernel.stores, can_stream)) {
    schedule.streams_above = target.last_level_bytes;
  }
  schedule.prefetches = !ReadsInOrder(kernel, schedule) &&
                        program.formulas.Estimate(program.BytesMoved(kernel)) > kMinBytesToPrefetch;
  schedule.overlapped = OverlappedAxes(program, kernel, schedule);
  if (kernel.shape) {
    OPKILN_RETURN_IF_ERROR(ImposeTile(kernel, target, schedule));
  } else {
    schedule.tile = ChooseTile(program, kernel, target, schedule);
  }
  return schedule;
}

}  // namespace opkiln::cpu
