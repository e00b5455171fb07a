#include "server/pool/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"

namespace opkiln {
namespace {

// Bounds what a faulty peer can make us allocate.
constexpr uint64_t kMaxMessageBytes = uint64_t{1} << 30;

absl::Status PeerGone() { return absl::UnavailableError("the channel is closed"); }

}  // namespace

absl::Status AwaitDescriptor(int fd, int events, absl::Time deadline) {
  pollfd entry{.fd = fd, .events = static_cast<int16_t>(events)};
  while (true) {
    const timespec left = absl::ToTimespec(std::max(deadline - absl::Now(), absl::ZeroDuration()));
    const int ready =
        ppoll(&entry, 1, deadline == absl::InfiniteFuture() ? nullptr : &left, nullptr);
    if (ready > 0) return absl::OkStatus();
    if (ready == 0) return absl::DeadlineExceededError("no answer in time");
    if (errno != EINTR) return absl::ErrnoToStatus(errno, "ppoll");
  }
}

absl::Status Channel::Send(std::string_view message, absl::Time deadline) {
  const uint64_t size = message.size();
  // One write, so that the peer wakes once.
  const std::string frame =
      absl::StrCat(std::string_view(reinterpret_cast<const char*>(&size), sizeof size), message);
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t sent = send(fd(), rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) {
      rest.remove_prefix(sent);
    } else if (errno == EAGAIN) {
      OPKILN_RETURN_IF_ERROR(AwaitDescriptor(fd(), POLLOUT, deadline));
    } else {
      return PeerGone();
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Channel::Receive(absl::Time deadline) {
  uint64_t size = 0;
  OPKILN_RETURN_IF_ERROR(Read(reinterpret_cast<char*>(&size), sizeof size, deadline));
  if (size > kMaxMessageBytes) {
    return absl::UnavailableError(absl::StrCat("a message claims ", size, " bytes"));
  }
  std::string message(size, '\0');
  OPKILN_RETURN_IF_ERROR(Read(message.data(), size, deadline));
  return message;
}

absl::Status Channel::Read(char* data, size_t size, absl::Time deadline) {
  for (size_t done = 0; done < size;) {
    const ssize_t received = recv(fd(), data + done, size - done, MSG_DONTWAIT);
    if (received > 0) {
      done += received;
    } else if (received < 0 && errno == EAGAIN) {
      OPKILN_RETURN_IF_ERROR(AwaitDescriptor(fd(), POLLIN, deadline));
    } else {
      return PeerGone();
    }
  }
  return absl::OkStatus();
}

}  // namespace opkiln
