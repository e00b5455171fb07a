#include <algorithm>

#include "base/arithmetic.h"
#include "compiler/backends/cpu/schedules/rules.h"

namespace opkiln::cpu {
namespace {

// A row of one vector with this much work waits on its own chain of operations, so a trip takes
// several rows.
constexpr int64_t kMinWorkToInterleave = 24;

// Chooses where the sums of a reduction stay.
void PlaceSums(const KernelFacts& facts, const ReductionKernel& reduction, int64_t vectors,
               Schedule& schedule) {
  const Kernel& kernel = facts.kernel;
  const int inner = facts.inner;
  const auto reduces = [](const Store& store) { return store.combiner.has_value(); };
  if (Contains(reduction.axes, inner)) {
    schedule.reduced_axes = facts.SplitRunFrom(inner);
  } else if (!reduction.may_split) {
    schedule.reduced_axes = reduction.axes;
  } else if (kernel.extents[inner].IsAtMost(int64_t{kMaxUnroll} * schedule.lanes)) {
    // So few columns are unrolled whole, and their sums stay in registers.
    schedule.reduced_axes = facts.SplitRunFrom(inner - 1);
    schedule.unroll = static_cast<int>(vectors);
  } else if (Contains(reduction.axes, inner - 1) && !kernel.shape &&
             std::ranges::all_of(kernel.stores, reduces)) {
    // The sums are in memory, and several rows share one visit to them.
    schedule.unroll_axis = inner - 1;
    schedule.unroll = facts.Unroll(facts.Length(inner - 1));
  }
}

}  // namespace

Schedule ContiguousSchedule(const KernelFacts& facts) {
  const Kernel& kernel = facts.kernel;
  Schedule schedule = {.kind = Contiguous{},
                       .reduced_axes = kernel.row(),
                       .vector_axis = facts.inner,
                       .unroll_axis = facts.inner};
  if (!kernel.ScattersOneByOne()) {
    schedule.lanes = facts.LanesAlong(facts.inner);
    // A masked load would wait for the stores of an earlier update to reach the cache.
    if (kernel.scatters() && kernel.serial_axes() != 0 &&
        schedule.lanes > facts.Length(facts.inner))
      schedule.lanes = std::max(schedule.lanes / 2, 1);
    const int64_t vectors =
        std::max<int64_t>(CeilDiv(facts.Length(facts.inner), schedule.lanes), 1);
    schedule.unroll = facts.Unroll(vectors);
    if (const auto* reduction = std::get_if<ReductionKernel>(&kernel.kind))
      PlaceSums(facts, *reduction, vectors, schedule);
    if (vectors == 1 && kernel.Is<MapKernel>() && facts.inner > 0 && !kernel.shape &&
        facts.work >= kMinWorkToInterleave) {
      schedule.unroll_axis = facts.inner - 1;
      schedule.unroll = facts.Unroll(facts.Length(facts.inner - 1));
    }
  }
  schedule.order = facts.Order(schedule.reduced_axes);
  return schedule;
}

}  // namespace opkiln::cpu
