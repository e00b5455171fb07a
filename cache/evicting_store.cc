#include "cache/evicting_store.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"

namespace opkiln {

constexpr absl::Duration kBackoffTime = absl::Minutes(10);
constexpr double kGrowthThatEndsBackoff = kWakeAt - kEvictAt;

absl::StatusOr<Blob> EvictingStore::Get(std::string_view key) {
  absl::StatusOr<Blob> blob = below_.Get(key);
  if (blob.ok()) Touch(key);
  return blob;
}

void EvictingStore::Touch(std::string_view key) {
  const absl::Time now = clock_.Now();
  const absl::MutexLock lock(uses_mutex_);
  unsaved_uses_[key] = now;
}

void EvictingStore::SetPinned(KeySet keys) {
  const absl::MutexLock lock(mutex_);
  pinned_ = std::move(keys);
  backoff_until_ = absl::InfinitePast();
}

void EvictingStore::Trim() {
  const absl::MutexLock lock(mutex_);
  SaveUseTimes().IgnoreError();
  if (!pinned_) return;
  const double fullness = Fullness();
  if (clock_.Now() < backoff_until_) {
    backoff_fullness_ = std::min(backoff_fullness_, fullness);
    if (fullness < backoff_fullness_ + kGrowthThatEndsBackoff) return;
  }
  if (fullness < kEvictAt) return;
  if (disk_.fault().ok())
    disk_.Maintain([this](Database& database) { return Evict(database); }).IgnoreError();
  if (disk_.is_out_of_space()) EvictFromFullDisk();
}

absl::StatusOr<uint64_t> EvictingStore::Purge() {
  const absl::MutexLock lock(mutex_);
  if (!pinned_) return absl::FailedPreconditionError("cache: the pinned keys are not known yet");
  uint64_t removed = 0;
  absl::Status status =
      disk_.Maintain([&](Database& database) { return database.Evict(0, *pinned_, removed); });
  if (status.ok()) return removed;
  if (disk_.is_out_of_space()) return disk_.Rebuild(0, *pinned_);
  return status;
}

KeySet EvictingStore::TakeMissingKeys() {
  SaveUseTimes().IgnoreError();
  const absl::MutexLock lock(uses_mutex_);
  return std::exchange(missing_, {});
}

absl::Status EvictingStore::SaveUseTimes() {
  absl::ReleasableMutexLock lock(uses_mutex_);
  const UseTimes uses = std::exchange(unsaved_uses_, {});
  lock.Release();
  KeySet absent;
  absl::Status status =
      disk_.Maintain([&](Database& database) { return database.SaveUseTimes(uses, absent); });
  const absl::MutexLock relock(uses_mutex_);
  missing_.merge(absent);
  return status;
}

absl::Status EvictingStore::Evict(Database& database) {
  OPKILN_RETURN_IF_ERROR(database.Flush());
  if (Fullness() < kEvictAt) return absl::OkStatus();
  // Logs and replaced tables are about to be deleted, so no entry is evicted on their account.
  const double live = folder_.ShareOfBound(folder_.MeasureLiveBytes(database.LiveTables()));
  uint64_t evicted = 0;
  OPKILN_RETURN_IF_ERROR(database.Evict(kEvictTo / std::max(live, kEvictTo), *pinned_, evicted));
  NoteEviction(evicted);
  return absl::OkStatus();
}

void EvictingStore::EvictFromFullDisk() {
  const auto kept = static_cast<uint64_t>(kEvictTo * static_cast<double>(folder_.usable_bytes()));
  if (const absl::StatusOr<uint64_t> evicted = disk_.Rebuild(kept, *pinned_); evicted.ok())
    NoteEviction(*evicted);
}

void EvictingStore::NoteEviction(uint64_t evicted) {
  evictions_ += evicted;
  backoff_until_ = evicted == 0 ? clock_.Now() + kBackoffTime : absl::InfinitePast();
  backoff_fullness_ = Fullness();
}

}  // namespace opkiln
