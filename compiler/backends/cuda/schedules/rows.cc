#include <algorithm>
#include <array>
#include <bit>

#include "compiler/backends/cuda/schedules/rules.h"
#include "compiler/kernel/stages.h"
#include "compiler/plan/row_dispatch.h"

namespace opkiln::cuda {
namespace {

// For a row whose length only the launch knows. One that takes several passes is held in registers
// by the fewest of these threads that can.
constexpr std::array kHoldingThreads = {8, 32, 64, 128, 256, 512};
// Any other loops, with more threads the longer it is.
struct RowClass {
  int64_t longest;
  int threads;
};
constexpr std::array kLoopingClasses = {RowClass{256, 8}, RowClass{8192, 64}};
constexpr int kLongestRowThreads = 512;

// The fewest threads that hold a row with few copies each: a warp or less needs no barrier.
int RowThreads(const ScheduleBuilder& b, int64_t copies, int64_t limit) {
  const int64_t coalesced = std::min(b.along_size, b.SectorThreads());
  int threads = ThreadsFor(std::max(CeilDiv(b.along_size, copies), coalesced), limit);
  // Half as many threads with one or two more copies may leave fewer of them idle, as for 768.
  while (threads > coalesced && RoundUp(b.along_size, threads) * 8 > b.along_size * 9 &&
         CeilDiv(b.along_size, threads / 2) <= std::max<int64_t>(copies, 3)) {
    threads /= 2;
  }
  return threads;
}

void StaticRows(ScheduleBuilder& b) {
  int64_t copies = b.CopiesFor(kBytesInFlight);
  int64_t held = kMaxHeldElements / b.schedule.lanes;
  if (b.kernel.scans()) held /= 2;  // Floats take two registers.
  int64_t per_trip = copies;
  int64_t limit = kMaxThreads;
  // A row that is read once gains nothing from being held, and smaller blocks pack better.
  if (PlanStages(b.program, b.kernel).stages.size() == 1) {
    per_trip = std::min(held, kMaxCopies);
    limit = std::clamp<int64_t>(std::bit_floor<uint64_t>(b.ResidentThreads() / b.across_size),
                                kBlockThreads, kMaxThreads);
  } else {
    // Halves are held widened, and the assembler spills if they fill all that it may hold.
    copies = std::min(copies, kMaxHeldElements / 2 / b.schedule.lanes);
    per_trip = b.kernel.scans() ? CeilDiv(copies, 2) : copies;
  }
  b.along.threads = RowThreads(b, copies, limit);
  const int64_t needed = CeilDiv(b.along_size, b.along.threads);
  // Trips of equal length leave the fewest copies idle.
  const int64_t trips = needed <= held ? 1 : CeilDiv(needed, per_trip);
  b.along.copies = static_cast<int>(CeilDiv(needed, trips));
  // A GPU starts about one block a nanosecond, so a block needs some kilobytes to move.
  const bool is_light = b.along.copies * b.vector_bytes < kMapBytesInFlight && b.Waves() > 1;
  b.FillAcross(is_light ? kBlockThreads : kRowBlockThreads);
}

// Half as many threads as are otherwise resident, with twice the registers.
void RowsAndColumns(ScheduleBuilder& b) {
  const int64_t copies =
      std::min(b.CopiesFor(2 * kBytesInFlight), kMaxHeldElements / 2 / b.schedule.lanes);
  b.along.threads = RowThreads(b, copies, kMaxThreads);
  b.along.copies = static_cast<int>(CeilDiv(b.along_size, b.along.threads));
  b.FillAcross(kRowBlockThreads);
  const int64_t blocks = std::max(b.ResidentThreads() / 2 / b.schedule.threads(), b.processors);
  b.across.trips =
      b.formulas.Min(b.formulas.CeilDiv(b.across.size, b.across.threads * blocks), kMaxTrips);
}

std::vector<Schedule> DynamicRows(ScheduleBuilder& b) {
  const int64_t held = std::min({kMaxHeldElements / b.schedule.lanes, kMaxCopies,
                                 kUnrollBudget / (WorkPerElement(b.kernel) * b.schedule.lanes)});
  const bool holds = held > 0 && PlanStages(b.program, b.kernel).stages.size() > 1;
  const int looping_copies = static_cast<int>(std::min(b.CopiesFor(kBytesInFlight), kFewCopies));
  const int64_t shortest = b.along.size.factor();
  RowDispatch dispatch(b.formulas, b.along.size, holds);
  std::vector<Schedule> schedules;
  const auto add = [&](int threads, int copies, const Extent& is_launched) {
    b.along.threads = threads;
    b.along.copies = copies;
    b.FillAcross(kRowBlockThreads);
    b.schedule.is_launched = is_launched;
    schedules.push_back(b.Finish());
  };
  if (holds) {
    for (const int threads : kHoldingThreads) {
      if (threads * held < shortest) continue;
      add(threads, static_cast<int>(held), dispatch.UpTo(threads * held));
      schedules.back().along.trips = 1;
    }
  } else {
    for (const auto [longest, threads] : kLoopingClasses) {
      if (longest >= shortest) add(threads, looping_copies, dispatch.UpTo(longest));
    }
  }
  add(kLongestRowThreads, looping_copies, dispatch.Rest());
  return schedules;
}

}  // namespace

std::vector<Schedule> RowSchedules(ScheduleBuilder& b) {
  b.Divide(b.kernel.row());
  b.schedule.kind = Rows{};
  if (b.kernel.split_axes() != 0) {
    RowsAndColumns(b);
  } else if (b.along.size.is_static()) {
    StaticRows(b);
  } else {
    return DynamicRows(b);
  }
  return {b.Finish()};
}

}  // namespace opkiln::cuda
