#include "cache/memory_tier.h"

#include <optional>
#include <utility>

namespace opkiln {

absl::StatusOr<Blob> MemoryTier::Get(std::string_view key) {
  if (const auto kept = entries_.Get(key)) {
    below_.Touch(key);
    return **kept;
  }
  absl::StatusOr<Blob> blob = below_.Get(key);
  if (blob.ok()) Keep(key, *blob);
  return blob;
}

absl::Status MemoryTier::Put(std::string_view key, const Blob& blob) {
  absl::Status written = below_.Put(key, blob);
  Keep(key, blob);
  if (!written.ok()) NoteUnwritten(key);
  return written;
}

void MemoryTier::WriteBack(absl::flat_hash_set<std::string> missing) {
  const absl::MutexLock write_back_lock(write_back_mutex_);
  {
    const absl::MutexLock lock(mutex_);
    missing.merge(std::exchange(unwritten_, {}));
  }
  bool is_failing = false;
  for (const std::string& key : missing) {
    const auto kept = entries_.Peek(key);
    if (!kept) continue;
    const absl::Status written = is_failing ? absl::CancelledError() : below_.Put(key, **kept);
    // One that is too large never fits, and must not hold up the others.
    if (written.ok() || absl::IsOutOfRange(written)) continue;
    is_failing = true;
    NoteUnwritten(key);
  }
}

absl::StatusOr<uint64_t> MemoryTier::Purge(
    absl::FunctionRef<absl::StatusOr<uint64_t>()> purge_below) {
  const absl::MutexLock lock(write_back_mutex_);
  absl::StatusOr<uint64_t> removed = purge_below();
  entries_.Clear();
  return removed;
}

void MemoryTier::Keep(std::string_view key, const Blob& blob) {
  entries_.Put(key, std::make_shared<const Blob>(blob),
               sizeof blob + blob.digest.size() + blob.bytes.size());
}

void MemoryTier::NoteUnwritten(std::string_view key) {
  const absl::MutexLock lock(mutex_);
  unwritten_.emplace(key);
}

}  // namespace opkiln
