#include "base/periodic.h"

#include <utility>

namespace opkiln {

Periodic::Periodic(absl::Duration pause, absl::AnyInvocable<void()> work)
    : thread_([this, pause, work = std::move(work)]() mutable {
        do {
          work();
        } while (Pause(pause));
      }) {}

Periodic::~Periodic() {
  const absl::MutexLock lock(mutex_);
  is_ending_ = is_woken_ = true;
}

void Periodic::Wake() {
  const absl::MutexLock lock(mutex_);
  is_woken_ = true;
}

bool Periodic::Pause(absl::Duration pause) {
  const absl::MutexLock lock(mutex_);
  mutex_.AwaitWithTimeout(absl::Condition(&is_woken_), pause);
  is_woken_ = false;
  return !is_ending_;
}

}  // namespace opkiln
