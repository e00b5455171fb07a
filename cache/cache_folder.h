// The folder of a cache and its size bound, apart from the database in it.

#ifndef OPKILN_CACHE_CACHE_FOLDER_H_
#define OPKILN_CACHE_CACHE_FOLDER_H_

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "base/file_descriptor.h"

namespace opkiln {

// Thresholds, as shares of the bound. An eviction rewrites what it keeps, so it frees much at once.
inline constexpr double kEvictTo = 0.6;   // What an eviction leaves.
inline constexpr double kEvictAt = 0.75;  // The next round of maintenance evicts.
inline constexpr double kWakeAt = 0.8;    // That round starts at once.
inline constexpr double kFullAt = 0.85;   // Writes wait. The rest is room for rewriting tables.

// Thread-safe, but only one thread at a time may call `IsClaimed` and `Reclaim`.
class CacheFolder {
 public:
  // Creates the folder if need be, and locks it. FAILED_PRECONDITION, with nothing changed, if it
  // has an unknown format or another process holds it.
  static absl::StatusOr<std::unique_ptr<CacheFolder>> Claim(const std::filesystem::path& path,
                                                            uint64_t max_bytes);
  // Whether the path still leads to the folder that was locked.
  bool IsClaimed() const;
  // Claims what the path leads to now. The database must be closed.
  absl::Status Reclaim();

  uint64_t max_bytes() const { return max_bytes_; }
  // The bound: `max_bytes`, or less if the disk had less room at the last `MeasureDisk`.
  uint64_t usable_bytes() const { return usable_bytes_; }
  void MeasureDisk();
  double ShareOfBound(uint64_t bytes) const {
    return static_cast<double>(bytes) / static_cast<double>(usable_bytes_);
  }
  std::filesystem::path database() const { return path_ / "rocksdb"; }
  bool HasDatabase() const;
  absl::Status RemoveDatabase() const;

  // Checks that the disk has room to open the database, and gives a new folder its FORMAT file.
  absl::Status PrepareToWrite() const;
  absl::Status WriteFormatIfAbsent() const;
  // What all its files take on the disk.
  uint64_t MeasureBytes() const;
  // The same without the database's logs, and without its tables other than these.
  uint64_t MeasureLiveBytes(const absl::flat_hash_set<std::string>& live_tables) const;

 private:
  CacheFolder(std::filesystem::path path, uint64_t max_bytes)
      : path_(std::move(path)), max_bytes_(max_bytes), usable_bytes_(max_bytes) {}

  absl::Status CheckFormat() const;

  const std::filesystem::path path_;
  const uint64_t max_bytes_;
  std::atomic<uint64_t> usable_bytes_;
  FileDescriptor lock_;
};

}  // namespace opkiln

#endif  // OPKILN_CACHE_CACHE_FOLDER_H_
