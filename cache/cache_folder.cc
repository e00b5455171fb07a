#include "cache/cache_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/memory/memory.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/status_macros.h"

namespace opkiln {
namespace {

namespace fs = std::filesystem;

// It lies outside the database because merely opening one rewrites its files.
constexpr std::string_view kFormatFile = "FORMAT";
constexpr std::string_view kFormat = "opkiln-store 1";
// More than opening a database takes, apart from turning its logs into tables.
constexpr size_t kProbeBytes = 128 << 10;
// Rewrites can take the folder to 1.25 times its bound.
constexpr double kUsableShareOfDisk = 0.8;
// Evicting from a store this small would not help a disk that others have filled.
constexpr uint64_t kSmallStoreBytes = 4 << 20;

bool IsAbsent(const fs::path& path) { return access(path.c_str(), F_OK) != 0 && errno == ENOENT; }

// RocksDB locks a plain file, which NFS honours between machines, as it does not for a folder.
bool IsLocked(const fs::path& database) {
  const FileDescriptor file(open((database / "LOCK").c_str(), O_RDONLY | O_CLOEXEC));
  struct flock holder = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
  return file.valid() && fcntl(file.get(), F_GETLK, &holder) == 0 && holder.l_type != F_UNLCK;
}

bool IsLog(const fs::path& file) { return file.extension() == ".log"; }

uint64_t BytesBelow(const fs::path& folder, absl::FunctionRef<bool(const fs::path&)> counts) {
  constexpr int64_t kBlockBytes = 512;
  uint64_t bytes = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                              error);
       entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    struct stat file{};
    if (counts(entry->path()) && lstat(entry->path().c_str(), &file) == 0)
      bytes += std::max<int64_t>(file.st_size, file.st_blocks * kBlockBytes);
  }
  return bytes;
}

}  // namespace

absl::StatusOr<std::unique_ptr<CacheFolder>> CacheFolder::Claim(const fs::path& path,
                                                                uint64_t max_bytes) {
  auto folder = absl::WrapUnique(new CacheFolder(path, max_bytes));
  OPKILN_RETURN_IF_ERROR(folder->Reclaim());
  return folder;
}

bool CacheFolder::IsClaimed() const { return IsAt(lock_, path_); }

absl::Status CacheFolder::Reclaim() {
  std::error_code error;
  // Whoever can write here chooses what clients run, so that is not left to the umask.
  const bool is_new = fs::create_directories(path_, error);
  if (is_new) fs::permissions(path_, fs::perms::owner_all, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cache: cannot create " + path_.string());
  FileDescriptor lock(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct stat info{};
  if (!lock.valid() || fstat(lock.get(), &info) != 0)
    return absl::ErrnoToStatus(errno, "cache: cannot open " + path_.string());
  // In a folder such as /var/tmp, anyone can take the name once it is free.
  if (lock_.valid() && !is_new && info.st_uid != geteuid() && info.st_uid != 0)
    return absl::PermissionDeniedError("cache: another user has replaced " + path_.string());
  if ((flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) || IsLocked(database()))
    return absl::FailedPreconditionError("cache: another server uses " + path_.string());
  OPKILN_RETURN_IF_ERROR(CheckFormat());
  lock_ = std::move(lock);
  MeasureDisk();
  return absl::OkStatus();
}

void CacheFolder::MeasureDisk() {
  std::error_code error;
  const fs::space_info disk = fs::space(path_, error);
  if (error || disk.capacity == 0) return;  // Some file systems have no size.
  const auto room = static_cast<uint64_t>(kUsableShareOfDisk *
                                          static_cast<double>(MeasureBytes() + disk.available));
  const uint64_t least = std::min<uint64_t>(kSmallStoreBytes, disk.capacity / 4);
  usable_bytes_ = std::min(max_bytes_, std::max(room, least));
}

bool CacheFolder::HasDatabase() const { return !IsAbsent(database() / "CURRENT"); }

absl::Status CacheFolder::RemoveDatabase() const {
  std::error_code error;
  fs::remove_all(database(), error);
  if (!error) return absl::OkStatus();
  return absl::ErrnoToStatus(error.value(), "cache: cannot remove " + database().string());
}

absl::Status CacheFolder::CheckFormat() const {
  std::string format;
  if (!IsAbsent(path_ / kFormatFile)) {
    OPKILN_ASSIGN_OR_RETURN(format, ReadFile(path_ / kFormatFile, 64));
  } else if (IsAbsent(database())) {
    return absl::OkStatus();
  }
  const std::string_view found = absl::StripAsciiWhitespace(format);
  if (found == kFormat) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "cache: the store in ", path_.string(), " has format '", absl::CHexEscape(found),
      "', but this program reads '", kFormat, "'; use another directory or delete this one"));
}

absl::Status CacheFolder::PrepareToWrite() const {
  const fs::path probe = path_ / "probe";
  OPKILN_RETURN_IF_ERROR(WriteFile(probe, {std::string(kProbeBytes, '.')}));
  unlink(probe.c_str());
  std::error_code error;
  if (fs::space(path_, error).available < kProbeBytes + BytesBelow(database(), IsLog))
    return absl::ErrnoToStatus(ENOSPC, "cache: cannot write to " + path_.string());
  return WriteFormatIfAbsent();
}

absl::Status CacheFolder::WriteFormatIfAbsent() const {
  if (!IsAbsent(path_ / kFormatFile)) return absl::OkStatus();
  return WriteFile(path_ / kFormatFile, {kFormat, "\n"}, Durability::kSynced);
}

uint64_t CacheFolder::MeasureBytes() const {
  return BytesBelow(path_, [](const fs::path& /*file*/) { return true; });
}

uint64_t CacheFolder::MeasureLiveBytes(const absl::flat_hash_set<std::string>& live_tables) const {
  return BytesBelow(path_, [&](const fs::path& file) {
    if (file.parent_path() != database()) return true;
    return file.extension() == ".sst" ? live_tables.contains(file.filename().native())
                                      : !IsLog(file);
  });
}

}  // namespace opkiln
