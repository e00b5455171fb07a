#include "client/folder_quota.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "client/home.h"

namespace opkiln::client {
namespace {

namespace fs = std::filesystem;

// About 2 ms of scanning, which a caller may as well wait for.
constexpr size_t kMaxFilesOfSmallFolder = 1000;
// So that a full folder is scanned once for each tenth of the bound that is written.
constexpr double kShareAfterTrim = 0.9;
constexpr absl::Duration kLockTimeout = absl::Seconds(2);

struct File {
  absl::Time last_use;
  uint64_t bytes = 0;
  std::string path;
};

std::optional<File> StatFile(std::string path) {
  struct stat info{};
  if (lstat(path.c_str(), &info) != 0) return std::nullopt;
  return File{.last_use = absl::TimeFromTimespec(info.st_atim),
              .bytes = static_cast<uint64_t>(std::max(info.st_size, info.st_blocks * S_BLKSIZE)),
              .path = std::move(path)};
}

// Returns the bytes that are left, or nothing if the folder has over `max_files` files. What a
// killed writer has left is removed like any other file.
std::optional<uint64_t> Trim(const std::string& folder, uint64_t max_bytes, size_t max_files) {
  std::vector<File> files;
  uint64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (files.size() == max_files) return std::nullopt;
    if (std::optional<File> file = StatFile(entry->path())) {
      total += file->bytes;
      files.push_back(*std::move(file));
    }
  }
  if (total <= max_bytes) return total;
  const auto wanted = static_cast<uint64_t>(kShareAfterTrim * static_cast<double>(max_bytes));
  std::ranges::sort(files, std::less(), &File::last_use);
  for (const File& file : files) {
    if (total <= wanted) break;
    unlink(file.path.c_str());
    total -= file.bytes;
  }
  return total;
}

absl::StatusOr<FileLock> LockTotal(const std::string& total_path) {
  return FileLock::Acquire(total_path + ".lock", absl::Now() + kLockTimeout);
}

std::optional<uint64_t> ReadTotal(const std::string& path) {
  uint64_t total = 0;
  if (!absl::SimpleAtoi(ReadFile(path, 32).value_or(""), &total)) return std::nullopt;
  return total;
}

}  // namespace

FolderQuota::FolderQuota(std::string folder, uint64_t max_bytes)
    : folder_(std::move(folder)), total_path_(folder_ + ".size"), max_bytes_(max_bytes) {}

absl::Status FolderQuota::RecordAdded(const std::string& path) {
  const std::optional<File> added = StatFile(path);
  if (!added) return absl::OkStatus();
  OPKILN_ASSIGN_OR_RETURN(const FileLock lock, LockTotal(total_path_));
  // It may be too high, after a file was replaced or removed. The next trim corrects that.
  std::optional<uint64_t> total = ReadTotal(total_path_);
  if (total) *total += added->bytes;
  if (!total || *total > max_bytes_) total = Trim(folder_, max_bytes_, kMaxFilesOfSmallFolder);
  if (total) return WriteFile(total_path_, {absl::StrCat(*total)});
  unlink(total_path_.c_str());
  TrimInBackground();
  return absl::OkStatus();
}

void FolderQuota::TrimInBackground() {
  if (is_trimming_.exchange(true)) return;
  trimmer_ = std::jthread([this] {
    // One process at a time is enough.
    if (const auto trim_lock = FileLock::Acquire(folder_ + ".trim.lock", absl::InfinitePast());
        trim_lock.ok()) {
      const uint64_t total = Trim(folder_, max_bytes_, SIZE_MAX).value_or(0);
      if (const auto lock = LockTotal(total_path_); lock.ok())
        WriteFile(total_path_, {absl::StrCat(total)}).IgnoreError();
    }
    is_trimming_ = false;
  });
}

}  // namespace opkiln::client
