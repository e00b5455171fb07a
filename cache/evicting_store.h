#ifndef OPKILN_CACHE_EVICTING_STORE_H_
#define OPKILN_CACHE_EVICTING_STORE_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/synchronization/mutex.h"
#include "cache/recovering_store.h"

namespace opkiln {

// Records when each key is used, and evicts the least recently used ones that are not pinned.
class EvictingStore final : public StoreWrapper {
 public:
  EvictingStore(RecoveringStore& disk, const CacheFolder& folder, const Clock& clock)
      : StoreWrapper(disk), disk_(disk), folder_(folder), clock_(clock) {}
  ~EvictingStore() override { SaveUseTimes().IgnoreError(); }

  absl::StatusOr<Blob> Get(std::string_view key) override;
  void Touch(std::string_view key) override;

  // Replaces the keys that are never evicted. Until the first call, no key is evicted.
  void SetPinned(KeySet keys);
  // Evicts down to kEvictTo if the folder has reached kEvictAt.
  void Trim();
  // Removes all that is not pinned, and returns the number of keys.
  absl::StatusOr<uint64_t> Purge();
  // The keys that were used since the last call, but are not on the disk.
  KeySet TakeMissingKeys();

  uint64_t evictions() const { return evictions_; }

 private:
  absl::Status SaveUseTimes();
  absl::Status Evict(Database& database) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void EvictFromFullDisk() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void NoteEviction(uint64_t evicted) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  double Fullness() const { return folder_.ShareOfBound(folder_.MeasureBytes()); }

  RecoveringStore& disk_;
  const CacheFolder& folder_;
  const Clock& clock_;
  std::atomic<uint64_t> evictions_ = 0;

  absl::Mutex mutex_;  // Held through an eviction.
  std::optional<KeySet> pinned_ ABSL_GUARDED_BY(mutex_);
  // After an eviction that freed nothing, the next waits until this time or until the folder has
  // grown from this fullness. Or a folder of pinned entries would be rewritten in every round.
  absl::Time backoff_until_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  double backoff_fullness_ ABSL_GUARDED_BY(mutex_) = 0;

  absl::Mutex uses_mutex_;
  UseTimes unsaved_uses_ ABSL_GUARDED_BY(uses_mutex_);
  KeySet missing_ ABSL_GUARDED_BY(uses_mutex_);
};

}  // namespace opkiln

#endif  // OPKILN_CACHE_EVICTING_STORE_H_
