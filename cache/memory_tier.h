#ifndef OPKILN_CACHE_MEMORY_TIER_H_
#define OPKILN_CACHE_MEMORY_TIER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "cache/lru_map.h"
#include "cache/store.h"

namespace opkiln {

// Keeps the entries that were last used in memory, also those that the store below did not take or
// has lost. A read never writes, so that no hit waits for an eviction.
class MemoryTier final : public StoreWrapper {
 public:
  MemoryTier(Store& below, size_t max_bytes) : StoreWrapper(below), entries_(max_bytes) {}

  absl::StatusOr<Blob> Get(std::string_view key) override;
  absl::Status Put(std::string_view key, const Blob& blob) override;

  // Writes those of `missing` that are in memory to the store below, and what failed before.
  void WriteBack(absl::flat_hash_set<std::string> missing);
  // Empties the memory, with no write-back while the store below is purged.
  absl::StatusOr<uint64_t> Purge(absl::FunctionRef<absl::StatusOr<uint64_t>()> purge_below);

 private:
  void Keep(std::string_view key, const Blob& blob);
  void NoteUnwritten(std::string_view key);

  LruMap<std::shared_ptr<const Blob>> entries_;
  absl::Mutex write_back_mutex_;
  absl::Mutex mutex_ ABSL_ACQUIRED_AFTER(write_back_mutex_);
  absl::flat_hash_set<std::string> unwritten_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace opkiln

#endif  // OPKILN_CACHE_MEMORY_TIER_H_
