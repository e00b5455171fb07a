#ifndef OPKILN_TESTS_SUPPORT_EVENTUALLY_H_
#define OPKILN_TESTS_SUPPORT_EVENTUALLY_H_

#include "absl/functional/function_ref.h"
#include "absl/time/clock.h"

namespace opkiln {

// Bounds every wait of a test. Far more than any takes, so that a busy machine fails none.
inline constexpr absl::Duration kTestPatience = absl::Seconds(60);

// Waits for something that another process brings about. Returns whether it happened.
inline bool Eventually(absl::FunctionRef<bool()> happened) {
  const absl::Time deadline = absl::Now() + kTestPatience;
  while (!happened()) {
    if (absl::Now() > deadline) return false;
    absl::SleepFor(absl::Milliseconds(2));
  }
  return true;
}

}  // namespace opkiln

#endif  // OPKILN_TESTS_SUPPORT_EVENTUALLY_H_
