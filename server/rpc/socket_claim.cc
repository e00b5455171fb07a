#include "server/rpc/socket_claim.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace opkiln {
namespace {

// Twice what a leaving server gives its open calls.
constexpr absl::Duration kTimeout = absl::Seconds(10);
constexpr absl::Duration kClaimRetryInterval = absl::Milliseconds(10);

bool TakesCalls(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const FileDescriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  return connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
         errno == EAGAIN;
}

}  // namespace

absl::StatusOr<FileDescriptor> ClaimSocket(const std::string& path) {
  const std::string lock_path = path + ".owner";
  FileDescriptor lock(open(lock_path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!lock.valid()) return absl::ErrnoToStatus(errno, "cannot create " + lock_path);
  const absl::Time deadline = absl::Now() + kTimeout;
  while (!TakesCalls(path)) {
    if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
    if (errno != EWOULDBLOCK) return absl::ErrnoToStatus(errno, "cannot lock " + lock_path);
    if (absl::Now() > deadline) {
      return absl::DeadlineExceededError(
          absl::StrCat("another server holds ", lock_path, " but takes no calls"));
    }
    absl::SleepFor(kClaimRetryInterval);
  }
  return absl::AlreadyExistsError("another server listens on unix:" + path);
}

}  // namespace opkiln
