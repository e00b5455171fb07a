#include "compiler/backends/cuda/schedules/rules.h"

namespace opkiln::cuda {

Schedule MapSchedule(ScheduleBuilder& b) {
  b.Divide(0);
  b.schedule.kind = Map{};
  b.across.copies = static_cast<int>(b.CopiesFor(kMapBytesInFlight));
  b.FillAcross(kBlockThreads);
  return b.Finish();
}

}  // namespace opkiln::cuda
