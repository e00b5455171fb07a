#include "server/rpc/unix_listener.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/time/clock.h"
#include "base/file.h"

namespace opkiln {
namespace {

// After a failure to accept, which mostly means that descriptors have run out.
constexpr absl::Duration kRetryInterval = absl::Milliseconds(10);

}  // namespace

absl::StatusOr<std::unique_ptr<UnixListener>> UnixListener::Start(const std::string& path,
                                                                  Handler handler) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  if (std::error_code ignored; std::filesystem::is_socket(path, ignored)) unlink(path.c_str());
  FileDescriptor listening(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!listening.valid() ||
      bind(listening.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listening.get(), SOMAXCONN) != 0) {
    return absl::ErrnoToStatus(errno, "cannot listen on unix:" + path);
  }
  return absl::WrapUnique(new UnixListener(path, std::move(listening), std::move(handler)));
}

UnixListener::UnixListener(std::string path, FileDescriptor socket, Handler handler)
    : path_(std::move(path)),
      file_(open(path_.c_str(), O_PATH | O_CLOEXEC)),
      socket_(std::move(socket)),
      handler_(std::move(handler)),
      thread_([this](const std::stop_token& stop) { AcceptAll(stop); }) {}

UnixListener::~UnixListener() {
  if (HasItsFile()) unlink(path_.c_str());
  thread_.request_stop();
  shutdown(socket_.get(), SHUT_RDWR);  // Ends the wait for a connection.
}

bool UnixListener::HasItsFile() const { return IsAt(file_, path_); }

void UnixListener::AcceptAll(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    FileDescriptor connection(
        accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    ucred peer{};
    socklen_t size = sizeof peer;
    if (connection.valid() &&
        getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0) {
      handler_(std::move(connection), peer.uid);
    } else if (!stop.stop_requested()) {
      absl::SleepFor(kRetryInterval);
    }
  }
}

}  // namespace opkiln
