#include <algorithm>
#include <numeric>

#include "compiler/backends/cuda/schedules/rules.h"
#include "compiler/kernel/stages.h"

namespace opkiln::cuda {
namespace {

// What each thread takes of a tile in shared memory.
constexpr int kTileCopies = 4;

bool MayUnroll(const Kernel& kernel, int64_t transposed_elements) {
  return WorkPerElement(kernel) * transposed_elements <= 2 * kUnrollBudget;
}

// Squares in registers need no barrier, but they take whole vectors on both sides.
bool NeedsSharedTile(const ScheduleBuilder& b, int transposed) {
  const int lanes = b.schedule.lanes;
  if (lanes > 1 && b.kernel.extents[transposed].factor() % lanes == 0 &&
      MayUnroll(b.kernel, lanes * lanes))
    return false;
  return MayUnroll(b.kernel, kTileCopies) &&
         b.formulas.Estimate(b.kernel.extents[b.inner]) >= kWarpSize &&
         b.formulas.Estimate(b.kernel.extents[transposed]) >= kWarpSize;
}

Schedule InSharedMemory(ScheduleBuilder& b, int transposed) {
  b.schedule.kind = SharedTranspose{};
  b.schedule.lanes = 1;
  b.Divide(AxisBit(transposed));
  b.across.threads = kWarpSize;
  b.along.threads = kWarpSize / kTileCopies;
  b.along.copies = kTileCopies;
  return b.Finish();
}

// With whole vectors, a warp reads and writes whole sectors on both sides.
Schedule InRegisters(ScheduleBuilder& b, int transposed) {
  b.schedule.kind = RegisterTranspose{};
  b.Divide(AxisBit(transposed));
  b.along.copies =
      static_cast<int>(std::gcd<int64_t>(std::max(b.schedule.lanes, 4), b.along.size.factor()));
  b.along.threads = ThreadsFor(b.along_size / b.along.copies, 32);
  b.FillAcross(kBlockThreads);
  return b.Finish();
}

}  // namespace

std::optional<Schedule> TransposeSchedule(ScheduleBuilder& b) {
  const std::optional<int> transposed = b.program.TransposedAxis(b.kernel);
  if (!transposed) return std::nullopt;
  if (NeedsSharedTile(b, *transposed)) return InSharedMemory(b, *transposed);
  if (!MayUnroll(b.kernel, int64_t{b.schedule.lanes} * b.schedule.lanes)) return std::nullopt;
  return InRegisters(b, *transposed);
}

}  // namespace opkiln::cuda
