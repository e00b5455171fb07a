#ifndef OPKILN_TESTS_SUPPORT_FAKE_CLOCK_H_
#define OPKILN_TESTS_SUPPORT_FAKE_CLOCK_H_

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "base/clock.h"

namespace opkiln {

// Stands still until a test advances it, except that each reading is a microsecond later than the
// last, so that events keep their order.
class FakeClock final : public Clock {
 public:
  void Advance(absl::Duration time) { micros_ += absl::ToInt64Microseconds(time); }

  // Whether some thread has begun a wait that has at least this long to go.
  bool HasWaitOf(absl::Duration time) const {
    const absl::MutexLock lock(mutex_);
    return latest_deadline_ >= Now() + time;
  }

  absl::Time Now() const override { return absl::FromUnixMicros(++micros_); }

  bool Await(absl::Mutex& mutex, const absl::Condition& condition,
             absl::Time deadline) const override {
    {
      const absl::MutexLock lock(mutex_);
      latest_deadline_ = std::max(latest_deadline_, deadline);
    }
    while (!mutex.AwaitWithTimeout(condition, absl::Milliseconds(1))) {
      if (absl::FromUnixMicros(micros_) >= deadline) return false;
    }
    return true;
  }

 private:
  mutable std::atomic<int64_t> micros_ = absl::ToUnixMicros(absl::Now());
  mutable absl::Mutex mutex_;
  mutable absl::Time latest_deadline_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace opkiln

#endif  // OPKILN_TESTS_SUPPORT_FAKE_CLOCK_H_
