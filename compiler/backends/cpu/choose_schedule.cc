#include "compiler/backends/cpu/choose_schedule.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/status_macros.h"
#include "compiler/backends/cpu/schedules/rules.h"
#include "compiler/backends/cpu/stores.h"
#include "compiler/backends/cpu/tiles.h"
#include "compiler/plan/row_dispatch.h"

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
// These two have schedules of other types, and never come here.
Rules RulesFor(const ContractionKernel& /*kind*/) { return {}; }
Rules RulesFor(const AttentionKernel& /*kind*/) { return {}; }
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

// An operand may be contiguous only along a short axis and then along a third one, as when an
// image's colours stay innermost and its rows become columns. The loop of that third axis goes just
// outside the short one's, so that each cache line is used up while it is at hand.
void FollowShortRuns(const Program& program, const Kernel& kernel, Schedule& schedule) {
  constexpr int64_t kMaxShortRun = 8;
  const int inner = kernel.rank() - 1;
  const bool is_contiguous = std::holds_alternative<Contiguous>(schedule.kind);
  if (!kernel.Is<MapKernel>() || kernel.shape || inner < 2 ||
      (!is_contiguous && !schedule.transposes()))
    return;
  const int short_axis = is_contiguous ? inner : schedule.unroll_axis;
  const int long_axis = is_contiguous ? inner - 1 : schedule.vector_axis;
  const Extent& run = kernel.extents[short_axis];
  if (run.MayExceed(kMaxShortRun)) return;
  std::vector<Access> accesses = kernel.loads;
  for (const Store& store : kernel.stores) accesses.push_back(store.access);
  for (const Access& access : accesses) {
    const Shape& strides = access.strides;
    const auto next = static_cast<int>(std::ranges::find(strides, run) - strides.begin());
    if (access.varying_axes() != kernel.all_axes() || strides[short_axis] != 1 || next > inner ||
        next == short_axis ||
        strides[long_axis].IsAtMost(kCacheLine / ByteWidth(program.buffers[access.buffer].dtype)))
      continue;
    for (const int axis : {long_axis, next, short_axis}) {
      std::erase(schedule.order, axis);
      schedule.order.push_back(axis);
    }
    schedule.blocked_axis = next;
    return;
  }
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
  FollowShortRuns(program, kernel, schedule);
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

std::vector<Schedule> WithSchedulesForShortRows(Program& program, const Kernel& kernel,
                                                const Target& target, Schedule general) {
  std::vector<Schedule> schedules;
  if (std::holds_alternative<Contiguous>(general.kind))
    schedules = OneVectorSchedules(KernelFacts(program, kernel, target));
  if (!schedules.empty()) {
    RowDispatch dispatch(program.formulas, kernel.extents.back(), /*classes_hold_rows=*/true);
    for (Schedule& schedule : schedules) {
      // All schedules of a reduction must cut it into the same parts.
      schedule.tile =
          kernel.split_axes() != 0 ? general.tile : ChooseTile(program, kernel, target, schedule);
      schedule.tile.back() = kernel.extents.back();
      schedule.is_launched = dispatch.UpTo(schedule.lanes);
    }
    general.is_launched = dispatch.Rest();
  }
  schedules.push_back(std::move(general));
  return schedules;
}

}  // namespace opkiln::cpu
