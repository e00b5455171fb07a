#ifndef OPKILN_SERVER_RPC_SOCKET_CLAIM_H_
#define OPKILN_SERVER_RPC_SOCKET_CLAIM_H_

#include <string>

#include "absl/status/statusor.h"
#include "base/file_descriptor.h"

namespace opkiln {

// Takes the right to listen on a Unix socket, for as long as the result is open. gRPC unlinks the
// path when it starts and when it stops, so without this one server would take another's socket.
// Waits for an owner that is starting or leaving; gives ALREADY_EXISTS if one takes calls.
absl::StatusOr<FileDescriptor> ClaimSocket(const std::string& path);

}  // namespace opkiln

#endif  // OPKILN_SERVER_RPC_SOCKET_CLAIM_H_
