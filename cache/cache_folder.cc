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

bool IsAbsent(const fs::path& path) { return access(path.c_str(), F_OK) != 0 && errno == ENOENT; }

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

absl::StatusOr<CacheFolder> CacheFolder::Claim(const fs::path& path, uint64_t max_bytes) {
  std::error_code error;
  // Whoever can write here chooses what clients run, so that is not left to the umask.
  if (fs::create_directories(path, error)) fs::permissions(path, fs::perms::owner_all, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cache: cannot create " + path.string());
  FileDescriptor lock(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock.valid()) return absl::ErrnoToStatus(errno, "cache: cannot open " + path.string());
  // Where a folder cannot be locked, as on NFS, the database's own lock still guards it.
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return absl::FailedPreconditionError("cache: another server uses " + path.string());
  }
  CacheFolder folder(path, max_bytes, std::move(lock));
  OPKILN_RETURN_IF_ERROR(folder.CheckFormat());
  return folder;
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
