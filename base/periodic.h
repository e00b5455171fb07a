#ifndef OPKILN_BASE_PERIODIC_H_
#define OPKILN_BASE_PERIODIC_H_

#include <thread>

#include "absl/functional/any_invocable.h"
#include "absl/synchronization/mutex.h"
#include "base/clock.h"

namespace opkiln {

// Calls a function on a thread of its own: at once, and then after each pause. Thread-safe. The
// destructor waits for a call that is under way, so make this the last member of its owner.
class Periodic {
 public:
  Periodic(const Clock& clock, absl::Duration pause, absl::AnyInvocable<void()> work);
  ~Periodic();

  // Ends the pause. A call that starts after this one follows in any case.
  void Wake();

 private:
  // Returns false when it is time to end.
  bool Pause(const Clock& clock, absl::Duration pause);

  absl::Mutex mutex_;
  bool is_woken_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_ending_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread thread_;
};

}  // namespace opkiln

#endif  // OPKILN_BASE_PERIODIC_H_
