// Time as a dependency, so that tests can advance it instead of sleeping.

#ifndef OPKILN_BASE_CLOCK_H_
#define OPKILN_BASE_CLOCK_H_

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace opkiln {

// The system's clock, unless a test overrides it. Thread-safe. It must outlive all that it is given
// to.
class Clock {
 public:
  virtual ~Clock() = default;

  virtual absl::Time Now() const { return absl::Now(); }

  // As absl::Mutex::AwaitWithDeadline, with a deadline on this clock.
  virtual bool Await(absl::Mutex& mutex, const absl::Condition& condition,
                     absl::Time deadline) const {
    return mutex.AwaitWithDeadline(condition, deadline);
  }
};

}  // namespace opkiln

#endif  // OPKILN_BASE_CLOCK_H_
