// The folder of a cache and its size bound, apart from the database in it.

#ifndef OPKILN_CACHE_CACHE_FOLDER_H_
#define OPKILN_CACHE_CACHE_FOLDER_H_

#include <cstdint>
#include <filesystem>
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

class CacheFolder {
 public:
  // Creates the folder if need be, and locks it. FAILED_PRECONDITION, with nothing changed, if it
  // has an unknown format or another process holds it.
  static absl::StatusOr<CacheFolder> Claim(const std::filesystem::path& path, uint64_t max_bytes);

  uint64_t max_bytes() const { return max_bytes_; }
  double ShareOfBound(uint64_t bytes) const {
    return static_cast<double>(bytes) / static_cast<double>(max_bytes_);
  }
  std::filesystem::path database() const { return path_ / "rocksdb"; }

  // Checks that the disk has room to open the database, and gives a new folder its FORMAT file.
  absl::Status PrepareToWrite() const;
  // What all its files take on the disk.
  uint64_t MeasureBytes() const;
  // The same without the database's logs, and without its tables other than these.
  uint64_t MeasureLiveBytes(const absl::flat_hash_set<std::string>& live_tables) const;

 private:
  CacheFolder(std::filesystem::path path, uint64_t max_bytes, FileDescriptor lock)
      : path_(std::move(path)), max_bytes_(max_bytes), lock_(std::move(lock)) {}

  absl::Status CheckFormat() const;

  std::filesystem::path path_;
  uint64_t max_bytes_;
  FileDescriptor lock_;
};

}  // namespace opkiln

#endif  // OPKILN_CACHE_CACHE_FOLDER_H_
