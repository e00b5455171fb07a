#ifndef OPKILN_SERVER_RPC_ADDRESS_H_
#define OPKILN_SERVER_RPC_ADDRESS_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace opkiln {

// Where to listen: a Unix socket, or else a host and a port.
struct Address {
  std::string socket_path;
  std::string host;  // An IPv6 address keeps its brackets.
  int port = 0;

  bool is_unix() const { return !socket_path.empty(); }
  // Whether only this machine can reach it. No host name but "localhost" is trusted to be.
  bool IsLocal() const;
  std::string ToString() const;
};

// Reads "unix:PATH" or "HOST:PORT". Anything else gives INVALID_ARGUMENT.
absl::StatusOr<Address> ParseAddress(std::string_view text);

}  // namespace opkiln

#endif  // OPKILN_SERVER_RPC_ADDRESS_H_
