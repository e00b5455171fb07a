#ifndef OPKILN_CACHE_THROTTLING_STORE_H_
#define OPKILN_CACHE_THROTTLING_STORE_H_

#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "base/clock.h"
#include "cache/cache_folder.h"
#include "cache/store.h"

namespace opkiln {

// Makes a write wait for an eviction while the folder is full, and refuses one that cannot fit.
// OUT_OF_RANGE means that the entry would not fit an empty folder either.
class ThrottlingStore final : public StoreWrapper {
 public:
  struct Hooks {
    std::function<void()> request_round;  // Of eviction. It does not block; `EndRound` follows.
    std::function<absl::Status()> fault;  // Why the store below takes no writes.
  };

  ThrottlingStore(Store& below, const CacheFolder& folder, const Clock& clock, Hooks hooks)
      : StoreWrapper(below), folder_(folder), clock_(clock), hooks_(std::move(hooks)) {}

  absl::Status Put(std::string_view key, const Blob& blob) override;

  // Measures the folder, and wakes the writes that wait.
  void EndRound();
  // RESOURCE_EXHAUSTED while what cannot be evicted fills the folder.
  absl::Status problem() const;

 private:
  absl::Status Reserve(uint64_t bytes);

  const CacheFolder& folder_;
  const Clock& clock_;
  const Hooks hooks_;

  mutable absl::Mutex mutex_;
  bool is_full_ ABSL_GUARDED_BY(mutex_) = false;
  uint64_t measured_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t added_bytes_ ABSL_GUARDED_BY(mutex_) = 0;  // Since that was measured.
  uint64_t rounds_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace opkiln

#endif  // OPKILN_CACHE_THROTTLING_STORE_H_
