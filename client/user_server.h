// The per-user server, which clients start on demand. docs/client.md describes its life cycle.
//
// Any number of threads and processes may call these at once.

#ifndef OPKILN_CLIENT_USER_SERVER_H_
#define OPKILN_CLIENT_USER_SERVER_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/client.h"
#include "client/connection.h"
#include "client/home.h"

namespace opkiln::client {

// Starts the server if none runs, and replaces one that is out of date, hung or unable to compile.
absl::StatusOr<Connection> ConnectToUserServer(const ClientOptions& options, absl::Time deadline);

// Starts no server, and creates no folder.
absl::StatusOr<Connection> DialUserServer(const ClientOptions& options);

// As ConnectToUserServer, for a client that dials by itself. Returns the socket's path.
absl::StatusOr<std::string> StartUserServer(const ClientOptions& options, absl::Time deadline);

// Of the opkiln-server that these options would start.
absl::StatusOr<std::string> InstalledFingerprint(const ClientOptions& options, const Home& home);

// Returns when no server is left in the folder.
absl::Status StopUserServer(const ClientOptions& options, absl::Time deadline);

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_USER_SERVER_H_
