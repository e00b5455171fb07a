#ifndef OPKILN_CLIENT_FOLDER_QUOTA_H_
#define OPKILN_CLIENT_FOLDER_QUOTA_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>

#include "absl/status/status.h"

namespace opkiln::client {

// Keeps a folder that many processes fill within a size, by removing the files with the oldest
// access times. A running total in FOLDER.size says when, so that adding a file reads no other.
// Thread-safe. The destructor waits for a trim that is under way.
class FolderQuota {
 public:
  FolderQuota(std::string folder, uint64_t max_bytes);

  // Counts a file that was just written. A small folder is trimmed before this returns, and a large
  // one on another thread.
  absl::Status RecordAdded(const std::string& path);

 private:
  // Requires the lock on the total.
  void TrimInBackground();

  const std::string folder_;
  const std::string total_path_;
  const uint64_t max_bytes_;
  std::atomic<bool> is_trimming_ = false;
  std::jthread trimmer_;
};

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_FOLDER_QUOTA_H_
