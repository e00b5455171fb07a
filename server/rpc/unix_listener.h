#ifndef OPKILN_SERVER_RPC_UNIX_LISTENER_H_
#define OPKILN_SERVER_RPC_UNIX_LISTENER_H_

#include <sys/types.h>

#include <memory>
#include <stop_token>
#include <string>
#include <thread>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "base/file_descriptor.h"

namespace opkiln {

// Accepts connections on a Unix socket and says whose each is, which gRPC's own listener does not.
// The destructor stops that, and removes the socket's file.
class UnixListener {
 public:
  // Runs on the listener's thread. The connection does not block.
  using Handler = absl::AnyInvocable<void(FileDescriptor connection, uid_t user)>;

  // Replaces a socket that an earlier server left at `path`, so the caller must have claimed it.
  static absl::StatusOr<std::unique_ptr<UnixListener>> Start(const std::string& path,
                                                             Handler handler);
  UnixListener(const UnixListener&) = delete;
  UnixListener& operator=(const UnixListener&) = delete;
  ~UnixListener();

  // False once the socket's file has been removed or replaced.
  bool HasItsFile() const;

 private:
  UnixListener(std::string path, FileDescriptor socket, Handler handler);

  void AcceptAll(const std::stop_token& stop);

  std::string path_;
  FileDescriptor file_;  // Only identifies the socket's file.
  FileDescriptor socket_;
  Handler handler_;
  std::jthread thread_;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_RPC_UNIX_LISTENER_H_
