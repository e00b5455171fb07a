// The store on disk, as a stack of policies: throttling, over eviction, over recovery.

#ifndef OPKILN_CACHE_DISK_CACHE_H_
#define OPKILN_CACHE_DISK_CACHE_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>
#include <utility>

#include "base/periodic.h"
#include "cache/evicting_store.h"
#include "cache/recovering_store.h"
#include "cache/throttling_store.h"

namespace opkiln {

struct DiskUsage {
  uint64_t keys = 0;  // An estimate, as is the next.
  uint64_t blobs = 0;
  uint64_t bytes = 0;
  uint64_t max_bytes = 0;
  uint64_t usable_bytes = 0;  // Less than `max_bytes` if the disk has less room.
  uint64_t evictions = 0;
  uint64_t corruptions = 0;  // Damaged entries and tables that were found.
  uint64_t removals = 0;     // How often the store was made again because its files had gone.
  absl::Status problem;      // Why nothing can be written now.
};

// While the disk fails or the database does not open, calls give UNAVAILABLE, and a maintenance
// thread keeps trying. A write waits for that thread if the folder is full.
class DiskCache final : public Store {
 public:
  static constexpr uint64_t kMinBytes = 1 << 20;

  // Fails only as CacheFolder::Claim does.
  static absl::StatusOr<std::unique_ptr<DiskCache>> Open(const std::filesystem::path& folder,
                                                         uint64_t max_bytes, const Clock& clock);
  DiskCache(std::unique_ptr<CacheFolder> folder, const Clock& clock);

  absl::StatusOr<Blob> Get(std::string_view key) override { return top_.Get(key); }
  absl::StatusOr<Blob> GetByDigest(std::string_view digest) override {
    return top_.GetByDigest(digest);
  }
  absl::Status Put(std::string_view key, const Blob& blob) override { return top_.Put(key, blob); }
  void Touch(std::string_view key) override { top_.Touch(key); }

  // Each is described in its policy's header.
  void SetPinned(KeySet keys) { evicting_.SetPinned(std::move(keys)); }
  absl::StatusOr<uint64_t> Purge() { return evicting_.Purge(); }
  KeySet TakeMissingKeys() { return evicting_.TakeMissingKeys(); }
  absl::StatusOr<Verification> Verify(absl::FunctionRef<bool()> is_cancelled = [] {
    return false;
  }) {
    return recovering_.Verify(is_cancelled);
  }

  DiskUsage Usage();

 private:
  const std::unique_ptr<CacheFolder> folder_;
  RecoveringStore recovering_;
  EvictingStore evicting_;
  ThrottlingStore throttling_;
  Store& top_ = throttling_;
  Periodic maintenance_;
};

}  // namespace opkiln

#endif  // OPKILN_CACHE_DISK_CACHE_H_
