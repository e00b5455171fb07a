// Messages between a server and one worker.

#ifndef OPKILN_SERVER_POOL_CHANNEL_H_
#define OPKILN_SERVER_POOL_CHANNEL_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/file_descriptor.h"

namespace opkiln {

// Where a worker finds its end. It sends its fingerprint when it is ready, then answers each
// v1::Job with a v1::JobResult.
inline constexpr int kWorkerChannelFd = 3;
// Such a worker is started with this flag, and the path of ptxas or an empty word.
inline constexpr std::string_view kWorkerChildFlag = "--child";

// One end of a stream socket that carries messages, each after its length as a native uint64_t.
// Not thread-safe. Calls give DEADLINE_EXCEEDED at the deadline and UNAVAILABLE if the peer is gone
// or talks nonsense; after either the channel is useless.
class Channel {
 public:
  explicit Channel(FileDescriptor socket) : socket_(std::move(socket)) {}

  absl::Status Send(std::string_view message, absl::Time deadline = absl::InfiniteFuture());
  absl::StatusOr<std::string> Receive(absl::Time deadline = absl::InfiniteFuture());

  int fd() const { return socket_.get(); }

 private:
  absl::Status Read(char* data, size_t size, absl::Time deadline);

  FileDescriptor socket_;
};

// Waits for poll(2) `events` or a hang-up. Gives DEADLINE_EXCEEDED at the deadline.
absl::Status AwaitDescriptor(int fd, int events, absl::Time deadline);

}  // namespace opkiln

#endif  // OPKILN_SERVER_POOL_CHANNEL_H_
