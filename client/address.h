// What a server's address means to gRPC.

#ifndef OPKILN_CLIENT_ADDRESS_H_
#define OPKILN_CLIENT_ADDRESS_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace opkiln::client {

// Each takes an address without "tls://".

bool IsList(std::string_view address);

// Whether it is a Unix socket, or all its hosts are plainly loopback.
bool IsOnThisMachine(std::string_view address);

// gRPC's target. The names of a list are resolved now, and one that does not resolve is skipped.
absl::StatusOr<std::string> TargetOf(std::string_view address);

// The variable from which gRPC takes an HTTP proxy, and that proxy without its password. Empty if
// there is none, or the address must not go through one.
std::string ProxyFor(std::string_view address);

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_ADDRESS_H_
