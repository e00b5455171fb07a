// The folder of a cache, apart from the database in it.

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

class CacheFolder {
 public:
  // Creates the folder if need be, and locks it. FAILED_PRECONDITION, with nothing changed, if it
  // has an unknown format or another process holds it.
  static absl::StatusOr<CacheFolder> Claim(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path database() const { return path_ / "rocksdb"; }

  // Whether the disk takes a few writes. Also gives a new folder its format.
  absl::Status PrepareToWrite() const;
  // What all its files take on the disk.
  uint64_t MeasureBytes() const;
  // The same without the database's logs, and without its tables other than these.
  uint64_t MeasureLiveBytes(const absl::flat_hash_set<std::string>& live_tables) const;

 private:
  CacheFolder(std::filesystem::path path, FileDescriptor lock)
      : path_(std::move(path)), lock_(std::move(lock)) {}

  absl::Status CheckFormat() const;

  std::filesystem::path path_;
  FileDescriptor lock_;
};

}  // namespace opkiln

#endif  // OPKILN_CACHE_CACHE_FOLDER_H_
