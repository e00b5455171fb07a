#ifndef OPKILN_CLIENT_HOME_H_
#define OPKILN_CLIENT_HOME_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/file_descriptor.h"

namespace opkiln::client {

// An exclusive lock between processes on a file of a home, held until destruction.
class FileLock {
 public:
  // Creates the file if it is absent.
  static absl::StatusOr<FileLock> Acquire(const std::string& path, absl::Time deadline);

  FileLock(FileLock&&) = default;
  ~FileLock();

 private:
  explicit FileLock(FileDescriptor file) : file_(std::move(file)) {}

  FileDescriptor file_;
};

// The folder of a per-user server. Whoever can write to it can plant native code, so it has to
// belong to this user alone.
class Home {
 public:
  // An empty `path` stands for $OPKILN_HOME, or else /var/tmp/opkiln-UID. Creates the folder if it
  // is absent. PERMISSION_DENIED if another user owns it or may write to it.
  static absl::StatusOr<Home> Open(std::string path);

  const std::string& path() const { return path_; }  // Absolute.
  std::string PathOf(std::string_view name) const;

  // A path that fits a socket address however long the folder's own is. It works in this process,
  // while this object lives.
  std::string ShortPathOf(std::string_view name) const;

 private:
  Home(std::string path, FileDescriptor folder)
      : path_(std::move(path)), folder_(std::move(folder)) {}

  std::string path_;
  FileDescriptor folder_;
};

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_HOME_H_
