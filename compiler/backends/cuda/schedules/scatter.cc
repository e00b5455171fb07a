#include <algorithm>
#include <bit>

#include "compiler/backends/cuda/schedules/rules.h"

namespace opkiln::cuda {

// Each update waits for the one before, so the time falls with the updates that a block owns.
// But every owner must look at every index.
Schedule ScatterSchedule(ScheduleBuilder& b) {
  b.Divide(b.kernel.serial_axes());
  b.FillAcross(kBlockThreads);
  b.along.copies = static_cast<int>(std::min(b.along_size, kFewCopies));
  const int64_t threads = std::max<int64_t>(b.across_size, kWarpSize);
  const int64_t owners = std::min(b.ResidentThreads() / 4 / threads,
                                  b.along.size.is_static() ? b.along_size / 4 : kMaxThreads);
  b.schedule.kind =
      Scatter{static_cast<int>(std::bit_floor<uint64_t>(std::max<int64_t>(owners, 1)))};
  return b.Finish();
}

}  // namespace opkiln::cuda
