#ifndef OPKILN_SERVER_RPC_LIFETIME_H_
#define OPKILN_SERVER_RPC_LIFETIME_H_

#include "absl/synchronization/mutex.h"
#include "base/clock.h"

namespace opkiln {

// Decides when the server exits. Thread-safe.
class Lifetime {
 public:
  explicit Lifetime(const Clock& clock) : clock_(clock) {}

  void CallStarted();
  void CallEnded();
  void RequestEnd();

  // Returns after `RequestEnd`, or once no call has been open for `idle_timeout`.
  void AwaitEnd(absl::Duration idle_timeout);
  // Returns once no call is open, or at a deadline on the system's clock.
  void AwaitNoCalls(absl::Time deadline);

 private:
  const Clock& clock_;
  absl::Mutex mutex_;
  int open_calls_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Time idle_since_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  bool end_requested_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_RPC_LIFETIME_H_
