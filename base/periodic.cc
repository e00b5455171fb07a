#include "base/periodic.h"

#include <utility>

namespace opkiln {

Periodic::Periodic(const Clock& clock, absl::Duration pause, absl::AnyInvocable<void()> work)
    : thread_([this, &clock, pause, work = std::move(work)]() mutable {
        do {
          work();
        } while (Pause(clock, pause));
      }) {}

Periodic::~Periodic() {
  const absl::MutexLock lock(mutex_);
  is_ending_ = is_woken_ = true;
}

void Periodic::Wake() {
  const absl::MutexLock lock(mutex_);
  is_woken_ = true;
}

bool Periodic::Pause(const Clock& clock, absl::Duration pause) {
  const absl::MutexLock lock(mutex_);
  clock.Await(mutex_, absl::Condition(&is_woken_), clock.Now() + pause);
  is_woken_ = false;
  return !is_ending_;
}

}  // namespace opkiln
