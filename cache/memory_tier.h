#ifndef OPKILN_CACHE_MEMORY_TIER_H_
#define OPKILN_CACHE_MEMORY_TIER_H_

#include <cstddef>
#include <memory>
#include <string_view>

#include "cache/lru_map.h"
#include "cache/store.h"

namespace opkiln {

// Keeps the entries that were last used in memory. If the store below fails a write, the entry is
// served from here, and offered to that store again each time that it is used.
class MemoryTier final : public StoreWrapper {
 public:
  MemoryTier(Store& below, size_t max_bytes) : StoreWrapper(below), entries_(max_bytes) {}

  absl::StatusOr<Blob> Get(std::string_view key) override;
  absl::Status Put(std::string_view key, const Blob& blob) override;

  void Clear() { entries_.Clear(); }

 private:
  struct Entry {
    std::shared_ptr<const Blob> blob;
    bool is_written = false;
  };

  void Keep(std::string_view key, const Blob& blob, bool is_written);

  LruMap<Entry> entries_;
};

}  // namespace opkiln

#endif  // OPKILN_CACHE_MEMORY_TIER_H_
