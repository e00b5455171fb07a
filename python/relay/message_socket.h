#ifndef OPKILN_PYTHON_RELAY_MESSAGE_SOCKET_H_
#define OPKILN_PYTHON_RELAY_MESSAGE_SOCKET_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/file_descriptor.h"

namespace opkiln::relay {

// Lists of strings over a stream socket. A message is a u64 with its size, and then each string
// after a u64 with its own, all in this machine's byte order.
class MessageSocket {
 public:
  explicit MessageSocket(FileDescriptor socket) : socket_(std::move(socket)) {}

  // The next socket that the peer passes on `control_socket`, or nothing once that is closed.
  static std::optional<MessageSocket> Accept(int control_socket);

  // Nothing once the peer has gone.
  std::optional<std::vector<std::string>> Receive();
  // To a peer that has gone, it does nothing.
  void Send(const std::vector<std::string_view>& strings);

 private:
  FileDescriptor socket_;
};

}  // namespace opkiln::relay

#endif  // OPKILN_PYTHON_RELAY_MESSAGE_SOCKET_H_
