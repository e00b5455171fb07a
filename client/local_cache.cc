#include "client/local_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/file.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "bundle/bundle_file.h"
#include "client/home.h"
#include "client/kernel_file.h"
#include "client/user_server.h"

namespace opkiln::client {
namespace {

constexpr std::string_view kFolder = "kernels";
constexpr double kDefaultMib = 1024;
constexpr double kMaxMib = 1e6;
constexpr size_t kMaxFileBytes = size_t{1} << 31;
// After this long a server is asked again, so that an upgraded compiler's kernels arrive.
constexpr absl::Duration kFreshTime = absl::Hours(24);
constexpr std::string_view kNamePrefix = "0.1.0";  // Part of format 1, whatever the release.

absl::StatusOr<uint64_t> BoundInBytes(const ClientOptions& options) {
  const std::string_view text =
      absl::StripAsciiWhitespace(absl::NullSafeStringView(std::getenv("OPKILN_LOCAL_CACHE_MIB")));
  double mib = options.local_cache_mib.value_or(kDefaultMib);
  const bool is_number = options.local_cache_mib || text.empty() || absl::SimpleAtod(text, &mib);
  if (is_number && mib >= 0 && mib <= kMaxMib) return static_cast<uint64_t>(mib * (1 << 20));
  return absl::FailedPreconditionError("OPKILN_LOCAL_CACHE_MIB must be a number from 0 to 1000000");
}

bool IsCacheable(const v1::CompileRequest& request) {
  return !request.bypass_cache() && !request.cache_only() && !request.omit_artifact() &&
         request.priority() != v1::PRIORITY_WARM_UP;
}

std::string NameOf(const v1::CompileRequest& request) {
  const std::string source = request.has_graph()
                                 ? Sha256Hex(SerializeDeterministically(request.graph()))
                                 : Sha256Hex(request.file().contents());
  std::string identity = absl::StrCat(kNamePrefix, " ", request.target().name(), " ", source);
  if (!request.target().tile().empty())
    absl::StrAppend(&identity, " ", absl::StrJoin(request.target().tile(), ","));
  return Sha256Hex(identity);
}

// Most file systems are mounted not to update access times by themselves.
void SetAccessTime(const std::string& path) {
  const std::array<timespec, 2> times = {absl::ToTimespec(absl::Now()), {.tv_nsec = UTIME_OMIT}};
  utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
}

}  // namespace

absl::StatusOr<std::unique_ptr<LocalCache>> LocalCache::Open(const ClientOptions& options) {
  OPKILN_ASSIGN_OR_RETURN(const uint64_t max_bytes, BoundInBytes(options));
  auto cache = absl::WrapUnique(new LocalCache);
  if (max_bytes == 0) return cache;
  const absl::StatusOr<Home> home = Home::Open(options.home);
  cache->RecordFailure(home.status());
  if (!home.ok()) return cache;
  cache->home_ = home->path();
  cache->fingerprint_ = InstalledFingerprint(options, *home).value_or("");
  cache->quota_.emplace(home->PathOf(kFolder), max_bytes);
  return cache;
}

// Checked at each use: a cleaner of temporary files may remove it, and another user recreate it.
std::optional<Home> LocalCache::OpenFolder() {
  if (home_.empty()) return std::nullopt;
  absl::StatusOr<Home> folder = Home::Open(home_);
  if (folder.ok()) folder = Home::Open(folder->PathOf(kFolder));
  RecordFailure(folder.status());
  return folder.ok() ? std::optional(*std::move(folder)) : std::nullopt;
}

std::optional<LocalCache::Entry> LocalCache::Find(const v1::CompileRequest& request) {
  const std::optional<Home> folder = IsCacheable(request) ? OpenFolder() : std::nullopt;
  if (!folder) return std::nullopt;
  const std::string name = NameOf(request);
  const std::string path = folder->PathOf(name);
  struct stat info{};
  if (stat(path.c_str(), &info) != 0) return std::nullopt;
  std::optional<KernelFile> file = DecodeKernelFile(ReadFile(path, kMaxFileBytes).value_or(""));
  if (!file || file->name.value_or(name) != name) return std::nullopt;
  SetAccessTime(path);
  file->kernel.is_local = true;
  file->kernel.target = request.target().name();
  // An upgrade may have fixed the compiler, so it makes entries stale at once.
  const bool is_fresh = file->fingerprint == fingerprint_ &&
                        absl::Now() - absl::TimeFromTimespec(info.st_mtim) < kFreshTime;
  return Entry{.kernel = std::move(file->kernel), .is_fresh = is_fresh};
}

void LocalCache::Insert(const v1::CompileRequest& request, const CompiledKernel& kernel) {
  const std::optional<Home> folder = IsCacheable(request) ? OpenFolder() : std::nullopt;
  if (!folder || !quota_) return;
  const std::string name = NameOf(request);
  const std::string path = folder->PathOf(name);
  const absl::Status written = WriteFile(
      path, {EncodeKernelFile({.kernel = kernel, .name = name, .fingerprint = fingerprint_})});
  SetAccessTime(path);
  RecordFailure(written.ok() ? quota_->RecordAdded(path) : written);
}

void LocalCache::Clear() {
  const std::optional<Home> folder = OpenFolder();
  if (!folder) return;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder->path(), error), end; entry != end;
       entry.increment(error)) {
    unlink(entry->path().c_str());
  }
}

absl::Status LocalCache::status() const {
  const absl::MutexLock lock(mutex_);
  return status_;
}

void LocalCache::RecordFailure(const absl::Status& status) {
  const absl::MutexLock lock(mutex_);
  if (!status.ok()) status_ = status;
}

}  // namespace opkiln::client
