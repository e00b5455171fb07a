#include <algorithm>
#include <bit>

#include "compiler/backends/cuda/schedules/rules.h"

namespace opkiln::cuda {
namespace {

// A block takes at least this many trips before a reduction is split.
constexpr int64_t kMinTrips = 4;
// The most parts of one result that a single block joins quickly.
constexpr int64_t kMaxParts = 2048;

// How many neighbouring columns' vectors a block takes.
int ColumnThreads(const ScheduleBuilder& b) {
  // A scan across threads is expensive, so it is only for too few columns.
  if (b.kernel.scans() && b.across_size >= b.processors * kRowBlockThreads) return kBlockThreads;
  // With few results, narrower blocks make more of them. A large kernel is split instead.
  const bool is_large = b.kernel.row() == 0 && b.Waves() >= kMinTrips;
  const int64_t limit = std::clamp<int64_t>(std::bit_floor<uint64_t>(b.across_size / b.processors),
                                            is_large ? kWarpSize : b.SectorThreads(), kWarpSize);
  // Memory goes on along the reduced axis outside the innermost ones, so the warp should too.
  const AxisSet innermost = ~(AxisBit(std::bit_width(b.along.axes)) - 1);
  return ThreadsFor(b.formulas.Estimate(b.kernel.ElementsIn(innermost)) / b.schedule.lanes, limit);
}

}  // namespace

// Splits among blocks only what nothing in this kernel waits for.
Schedule ReductionSchedule(ScheduleBuilder& b, AxisSet reduced) {
  b.Divide(reduced);
  b.schedule.kind = Reduction{};
  const int limit = kBlockThreads / (b.schedule.along_is_innermost ? 1 : ColumnThreads(b));
  // Threads that share a scan hold three values for each of theirs.
  const int64_t most =
      b.kernel.scans() && limit > 1 ? kMaxHeldElements / 4 / b.schedule.lanes : kMaxCopies;
  const int64_t copies = std::min({b.CopiesFor(kBytesInFlight), b.along_size, most});
  b.along.threads = ThreadsFor(CeilDiv(b.along_size, copies), limit);
  b.along.copies = static_cast<int>(std::min(copies, CeilDiv(b.along_size, b.along.threads)));
  b.FillAcross(kBlockThreads);

  b.along.trips = b.formulas.CeilDiv(b.along.size, b.along.threads * b.along.copies);
  if (b.along.trips.IsAtMost(2 * kMinTrips)) return b.Finish();
  // Where a part is one number, a map that reduces on the side keeps the short blocks of a map.
  const bool is_map = b.schedule.along_is_innermost &&
                      std::ranges::any_of(b.kernel.stores, [](auto& s) { return !s.combiner; });
  const int64_t blocks = is_map ? kMaxParts : b.ResidentThreads() / kBlockThreads;
  const Extent parts = b.formulas.Max(
      b.formulas.FloorDiv(blocks, b.formulas.CeilDiv(b.across.size, b.across.threads)), 1);
  b.along.trips = b.formulas.Min(
      b.formulas.Max(b.formulas.CeilDiv(b.along.trips, parts), is_map ? 1 : kMinTrips), kMaxTrips);
  return b.Finish();
}

}  // namespace opkiln::cuda
