// One open RocksDB, and the entries in it. docs/cache.md gives their format.

#ifndef OPKILN_CACHE_DATABASE_H_
#define OPKILN_CACHE_DATABASE_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cache/store.h"

namespace opkiln {

using KeySet = absl::flat_hash_set<std::string>;
using UseTimes = absl::flat_hash_map<std::string, absl::Time>;

// What is worth keeping of a database that is about to be deleted.
struct Salvage {
  struct Entry {
    std::string key;
    Blob blob;
    absl::Time last_use;
  };
  std::vector<Entry> entries;
  uint64_t keys_left_out = 0;
};

// Thread-safe, but only one thread at a time may evict. DATA_LOSS from anything but a read means
// that a table is damaged, and calls for Repair.
class Database {
 public:
  // Creates it if need be. `max_bytes` only scales its files, so that a rewrite needs little room.
  // Adds 1 to `damaged_logs` if the latest entries were lost to damage. FAILED_PRECONDITION if
  // another process has it open.
  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::filesystem::path& folder,
                                                        uint64_t max_bytes, uint64_t& damaged_logs);
  // Writes nothing to the folder. Its writes fail.
  static absl::StatusOr<std::unique_ptr<Database>> OpenToRead(const std::filesystem::path& folder,
                                                              uint64_t max_bytes);
  // Rebuilds a closed database from those of its tables that are whole.
  static absl::Status Repair(const std::filesystem::path& folder, uint64_t max_bytes);

  virtual ~Database() = default;

  // As those of a Store. A read does not count as a use.
  virtual absl::StatusOr<Blob> Get(std::string_view key) = 0;
  virtual absl::StatusOr<Blob> GetByDigest(std::string_view digest) = 0;
  virtual absl::Status Put(std::string_view key, const Blob& blob, absl::Time now) = 0;

  // Adds the keys that it does not have to `absent`.
  virtual absl::Status SaveUseTimes(const UseTimes& uses, KeySet& absent) = 0;
  // Reads the pinned entries, and then the most recently used until all take `max_bytes`. It holds
  // at most 256 MiB, skips what cannot be read, and needs no room on the disk.
  virtual Salvage ReadNewest(uint64_t max_bytes, const KeySet& pinned) = 0;
  // Turns the log into tables, which are compressed.
  virtual absl::Status Flush() = 0;
  // Removes the least recently used until this share of the bytes is left, or only `pinned` keys,
  // and gives the space back. Adds the number of keys that it removes to `evicted`.
  virtual absl::Status Evict(double kept_share, const KeySet& pinned, uint64_t& evicted) = 0;
  // Reads every entry, and counts them. Damaged ones are dropped.
  virtual absl::Status Verify(absl::FunctionRef<bool()> is_cancelled, uint64_t& checked,
                              uint64_t& damaged) = 0;

  // The file names of the tables in use. A rewrite has others in the folder for a while.
  virtual absl::flat_hash_set<std::string> LiveTables() = 0;

  // Estimates.
  virtual uint64_t KeyCount() = 0;
  virtual uint64_t BlobCount() = 0;
};

}  // namespace opkiln

#endif  // OPKILN_CACHE_DATABASE_H_
