#ifndef OPKILN_CACHE_RECOVERING_STORE_H_
#define OPKILN_CACHE_RECOVERING_STORE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "base/clock.h"
#include "cache/cache_folder.h"
#include "cache/database.h"
#include "cache/store.h"

namespace opkiln {

struct Verification {
  uint64_t checked = 0;
  uint64_t damaged = 0;
  bool repaired = false;  // The database was rebuilt, without its damaged tables.
};

// The database as a Store, reopened after a fault. From a failed write until `Recover` succeeds,
// writes give that failure, and reads go on if they can. It keeps no times of use.
class RecoveringStore final : public Store {
 public:
  RecoveringStore(CacheFolder& folder, const Clock& clock);

  absl::StatusOr<Blob> Get(std::string_view key) override;
  absl::StatusOr<Blob> GetByDigest(std::string_view digest) override;
  absl::Status Put(std::string_view key, const Blob& blob) override;
  void Touch(std::string_view /*key*/) override {}

  // UNAVAILABLE if the database is not open.
  template <typename Call>
  auto WithDatabase(Call call) {
    const absl::ReaderMutexLock lock(database_mutex_);
    return database_.ok() ? call(**database_) : database_.status();
  }
  // For long writes, one at a time. A failure counts as a fault.
  absl::Status Maintain(absl::FunctionRef<absl::Status(Database&)> work);

  // Reopens the database if there was a fault, since RocksDB takes no writes until then. Makes it
  // again if its files were removed.
  void Recover();
  // Replaces the database with one that has what Database::ReadNewest gives, and returns the number
  // of keys lost. Unlike an eviction, this works on a disk that is full.
  absl::StatusOr<uint64_t> Rebuild(uint64_t max_bytes, const KeySet& pinned);
  // Reads every entry. Only this repairs a database that does not open.
  absl::StatusOr<Verification> Verify(absl::FunctionRef<bool()> is_cancelled);

  absl::Status fault() const;
  bool is_out_of_space() const;
  uint64_t corruptions() const { return corruptions_; }
  uint64_t removals() const { return removals_; }

 private:
  absl::StatusOr<Blob> CountIfCorrupt(absl::StatusOr<Blob> blob);
  absl::Status RecordFault(absl::Status status);
  absl::Status SetFault(absl::Status status);
  absl::StatusOr<Salvage> ReadNewest(uint64_t max_bytes, const KeySet& pinned);
  absl::Status Reopen(bool repairs) ABSL_EXCLUSIVE_LOCKS_REQUIRED(maintenance_mutex_);
  absl::Status Replace(const Salvage& salvage) ABSL_EXCLUSIVE_LOCKS_REQUIRED(maintenance_mutex_);
  void OpenReadOnlyIfClosed() ABSL_EXCLUSIVE_LOCKS_REQUIRED(maintenance_mutex_);

  CacheFolder& folder_;
  const Clock& clock_;
  std::atomic<uint64_t> corruptions_ = 0;
  std::atomic<uint64_t> removals_ = 0;

  // Locked in this order. The first keeps a reopening from blocking reads behind an eviction.
  absl::Mutex maintenance_mutex_;
  bool has_opened_ ABSL_GUARDED_BY(maintenance_mutex_) = false;
  absl::Mutex database_mutex_;
  absl::StatusOr<std::unique_ptr<Database>> database_ ABSL_GUARDED_BY(database_mutex_);
  mutable absl::Mutex fault_mutex_;
  absl::Status fault_ ABSL_GUARDED_BY(fault_mutex_);
};

}  // namespace opkiln

#endif  // OPKILN_CACHE_RECOVERING_STORE_H_
