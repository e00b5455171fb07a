// The store on disk, kept within its bound and brought back after faults.

#ifndef OPKILN_CACHE_DISK_CACHE_H_
#define OPKILN_CACHE_DISK_CACHE_H_

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/periodic.h"
#include "cache/cache_folder.h"
#include "cache/database.h"
#include "cache/store.h"

namespace opkiln {

struct DiskUsage {
  uint64_t keys = 0;  // An estimate, as is the next.
  uint64_t blobs = 0;
  uint64_t bytes = 0;
  uint64_t max_bytes = 0;
  uint64_t evictions = 0;
  uint64_t corruptions = 0;  // Damaged entries and tables that were found.
  absl::Status problem;      // Why nothing can be written now.
};

struct Verification {
  uint64_t checked = 0;
  uint64_t damaged = 0;
  bool repaired = false;  // The database was rebuilt, without its damaged tables.
};

// While the disk fails or the database does not open, calls give UNAVAILABLE, and a thread of its
// own keeps trying. A write waits for that thread if the folder is full.
class DiskCache final : public Store {
 public:
  static constexpr uint64_t kMinBytes = 1 << 20;

  // Fails only as CacheFolder::Claim does.
  static absl::StatusOr<std::unique_ptr<DiskCache>> Open(const std::filesystem::path& folder,
                                                         uint64_t max_bytes);

  DiskCache(CacheFolder folder, uint64_t max_bytes);
  ~DiskCache() override;

  absl::StatusOr<Blob> Get(std::string_view key) override;
  absl::StatusOr<Blob> GetByDigest(std::string_view digest) override;
  absl::Status Put(std::string_view key, const Blob& blob) override;
  void Touch(std::string_view key) override;

  // Replaces the keys that are never evicted. Until the first call, no key is.
  void SetPinned(KeySet keys);
  // Removes all that is not pinned, and returns the number of keys.
  absl::StatusOr<uint64_t> Purge();
  // Also repairs a database that does not open, which nothing else touches.
  absl::StatusOr<Verification> Verify(absl::FunctionRef<bool()> is_cancelled = [] {
    return false;
  });
  DiskUsage Usage();

 private:
  template <typename Call>
  auto WithDatabase(Call call);
  absl::StatusOr<Blob> CountIfCorrupt(absl::StatusOr<Blob> blob);
  absl::Status Reserve(uint64_t bytes);
  absl::Status NoteFailure(absl::Status status);

  void Maintain();
  void Recover() ABSL_EXCLUSIVE_LOCKS_REQUIRED(upkeep_mutex_);
  absl::Status Reopen(bool repairs) ABSL_EXCLUSIVE_LOCKS_REQUIRED(upkeep_mutex_);
  void OpenToRead() ABSL_EXCLUSIVE_LOCKS_REQUIRED(upkeep_mutex_);  // Unless it is open.
  absl::Status SaveUses();
  absl::Status Trim() ABSL_EXCLUSIVE_LOCKS_REQUIRED(upkeep_mutex_);

  const CacheFolder folder_;
  const uint64_t max_bytes_;
  std::atomic<uint64_t> evictions_ = 0;
  std::atomic<uint64_t> corruptions_ = 0;

  // The mutexes are taken in the order in which they stand.
  absl::Mutex upkeep_mutex_;
  std::optional<KeySet> pinned_ ABSL_GUARDED_BY(upkeep_mutex_);
  // Keeps a folder that pinned entries fill from being rewritten in every round.
  double futile_below_ ABSL_GUARDED_BY(upkeep_mutex_) = 0;
  absl::Time futile_until_ ABSL_GUARDED_BY(upkeep_mutex_);

  absl::Mutex database_mutex_;
  absl::StatusOr<std::unique_ptr<Database>> database_ ABSL_GUARDED_BY(database_mutex_);

  absl::Mutex mutex_;
  absl::Status problem_ ABSL_GUARDED_BY(mutex_);
  bool is_full_ ABSL_GUARDED_BY(mutex_) = false;  // Of what cannot be evicted.
  UseTimes unsaved_uses_ ABSL_GUARDED_BY(mutex_);
  uint64_t measured_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t added_bytes_ ABSL_GUARDED_BY(mutex_) = 0;  // Since that was measured.
  uint64_t rounds_ ABSL_GUARDED_BY(mutex_) = 0;       // Of upkeep.

  std::optional<Periodic> upkeep_;
};

}  // namespace opkiln

#endif  // OPKILN_CACHE_DISK_CACHE_H_
