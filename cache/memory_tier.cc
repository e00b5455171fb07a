#include "cache/memory_tier.h"

#include <optional>

namespace opkiln {

absl::StatusOr<Blob> MemoryTier::Get(std::string_view key) {
  if (const std::optional<Entry> entry = entries_.Get(key)) {
    if (entry->is_written) {
      below_.Touch(key);
    } else if (below_.Put(key, *entry->blob).ok()) {
      Keep(key, *entry->blob, /*is_written=*/true);
    }
    return *entry->blob;
  }
  absl::StatusOr<Blob> blob = below_.Get(key);
  if (blob.ok()) Keep(key, *blob, /*is_written=*/true);
  return blob;
}

absl::Status MemoryTier::Put(std::string_view key, const Blob& blob) {
  absl::Status written = below_.Put(key, blob);
  Keep(key, blob, written.ok());
  return written;
}

void MemoryTier::Keep(std::string_view key, const Blob& blob, bool is_written) {
  entries_.Put(key, {std::make_shared<const Blob>(blob), is_written},
               sizeof blob + blob.digest.size() + blob.bytes.size());
}

}  // namespace opkiln
