#ifndef OPKILN_CACHE_LRU_MAP_H_
#define OPKILN_CACHE_LRU_MAP_H_

#include <cstddef>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"

namespace opkiln {

// A map in memory that forgets the least recently used past a bound. Thread-safe. Values are copied
// under its lock, so large ones belong behind a shared_ptr.
template <typename Value>
class LruMap {
 public:
  explicit LruMap(size_t max_bytes) : max_bytes_(max_bytes) {}

  std::optional<Value> Get(std::string_view key) {
    const absl::MutexLock lock(mutex_);
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) return std::nullopt;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->value;
  }

  // Does not count as a use.
  std::optional<Value> Peek(std::string_view key) {
    const absl::MutexLock lock(mutex_);
    const auto found = by_key_.find(key);
    return found == by_key_.end() ? std::nullopt : std::optional(found->second->value);
  }

  // `bytes` is the memory that the value holds.
  void Put(std::string_view key, Value value, size_t bytes) {
    bytes += key.size() + kBytesPerEntry;
    const absl::MutexLock lock(mutex_);
    if (const auto old = by_key_.find(key); old != by_key_.end()) Remove(old->second);
    if (bytes > max_bytes_) return;
    entries_.push_front({std::string(key), std::move(value), bytes});
    by_key_[entries_.front().key] = entries_.begin();
    bytes_ += bytes;
    while (bytes_ > max_bytes_) Remove(std::prev(entries_.end()));
  }

  void Clear() {
    const absl::MutexLock lock(mutex_);
    while (!entries_.empty()) Remove(entries_.begin());
  }

 private:
  static constexpr size_t kBytesPerEntry = 192;

  struct Entry {
    std::string key;
    Value value;
    size_t bytes = 0;
  };
  using Position = std::list<Entry>::iterator;

  void Remove(Position entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    bytes_ -= entry->bytes;
    by_key_.erase(entry->key);
    entries_.erase(entry);
  }

  const size_t max_bytes_;
  absl::Mutex mutex_;
  std::list<Entry> entries_ ABSL_GUARDED_BY(mutex_);  // The most recently used first.
  absl::flat_hash_map<std::string_view, Position> by_key_ ABSL_GUARDED_BY(mutex_);
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace opkiln

#endif  // OPKILN_CACHE_LRU_MAP_H_
