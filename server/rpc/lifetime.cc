#include "server/rpc/lifetime.h"

namespace opkiln {

void Lifetime::CallStarted() {
  const absl::MutexLock lock(mutex_);
  ++open_calls_;
}

void Lifetime::CallEnded() {
  const absl::MutexLock lock(mutex_);
  --open_calls_;
  idle_since_ = clock_.Now();
}

void Lifetime::RequestEnd() {
  const absl::MutexLock lock(mutex_);
  end_requested_ = true;
}

void Lifetime::AwaitEnd(absl::Duration idle_timeout) {
  const absl::MutexLock lock(mutex_);
  absl::Time deadline = clock_.Now() + idle_timeout;
  while (!clock_.Await(mutex_, absl::Condition(&end_requested_), deadline)) {
    const absl::Time now = clock_.Now();
    deadline = (open_calls_ > 0 ? now : idle_since_) + idle_timeout;
    if (deadline <= now) return;
  }
}

void Lifetime::AwaitNoCalls(absl::Time deadline) {
  const absl::MutexLock lock(mutex_);
  const auto is_quiet = [this] { return open_calls_ == 0; };
  mutex_.AwaitWithDeadline(absl::Condition(&is_quiet), deadline);
}

}  // namespace opkiln
