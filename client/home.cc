#include "client/home.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"

namespace opkiln::client {
namespace {

constexpr std::string_view kAdvice = "; set OPKILN_HOME to a private folder on local disk";

absl::Status Unusable(std::string_view what, int error) {
  return absl::FailedPreconditionError(
      absl::StrCat(what, ": ", std::generic_category().message(error), kAdvice));
}

absl::Status UnusableFolder(const std::string& path, int error) {
  return Unusable("cannot use the folder " + path, error);
}

FileDescriptor OpenFolder(const std::string& path) {
  return FileDescriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

absl::Status CheckPrivate(const std::string& path, const FileDescriptor& folder) {
  struct stat info{};
  struct stat link{};  // In a shared folder, someone else may have left a link under our name.
  if (fstat(folder.get(), &info) != 0 || lstat(path.c_str(), &link) != 0) {
    return UnusableFolder(path, errno);
  }
  if (info.st_uid != geteuid() || (link.st_uid != geteuid() && link.st_uid != 0)) {
    return absl::PermissionDeniedError(absl::StrCat(path, " belongs to another user", kAdvice));
  }
  if ((info.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return absl::PermissionDeniedError(
        absl::StrCat("other users may write to ", path,
                     "; run chmod 700 on it, or set OPKILN_HOME to a private folder"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<FileLock> FileLock::Acquire(const std::string& path, absl::Time deadline) {
  FileDescriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!file.valid()) return Unusable("cannot create " + path, errno);
  // flock has no timeout of its own.
  while (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return Unusable("cannot lock " + path, errno);
    if (absl::Now() > deadline) {
      return absl::DeadlineExceededError("timed out waiting for the process that holds " + path);
    }
    absl::SleepFor(absl::Milliseconds(5));
  }
  return FileLock(std::move(file));
}

// Closing is not enough: a child that was forked meanwhile shares the lock.
FileLock::~FileLock() {
  if (file_.valid()) flock(file_.get(), LOCK_UN);
}

absl::StatusOr<Home> Home::Open(std::string path) {
  if (path.empty()) path = absl::NullSafeStringView(std::getenv("OPKILN_HOME"));
  // Not below the user's home folder, which clusters share between machines.
  if (path.empty()) path = absl::StrCat("/var/tmp/opkiln-", geteuid());

  std::error_code error;
  std::filesystem::path absolute = std::filesystem::absolute(path, error);
  if (!absolute.has_filename()) absolute = absolute.parent_path();
  if (error) return UnusableFolder(path, error.value());
  path = absolute;
  FileDescriptor folder = OpenFolder(path);
  if (!folder.valid()) {
    std::filesystem::create_directories(absolute.parent_path(), error);
    if (error) return UnusableFolder(path, error.value());
    if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) return UnusableFolder(path, errno);
    folder = OpenFolder(path);
    if (!folder.valid()) return UnusableFolder(path, errno);
  }
  OPKILN_RETURN_IF_ERROR(CheckPrivate(path, folder));
  return Home(std::move(path), std::move(folder));
}

std::string Home::PathOf(std::string_view name) const { return absl::StrCat(path_, "/", name); }

std::string Home::ShortPathOf(std::string_view name) const {
  return absl::StrCat("/proc/self/fd/", folder_.get(), "/", name);
}

}  // namespace opkiln::client
