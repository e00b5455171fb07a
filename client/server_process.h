// Ending a per-user server that cannot be asked to leave.

#ifndef OPKILN_CLIENT_SERVER_PROCESS_H_
#define OPKILN_CLIENT_SERVER_PROCESS_H_

#include "absl/time/time.h"
#include "client/home.h"

namespace opkiln::client {

// The argument of --listen for a per-user server, which runs in its home. A relative path fits a
// socket address however long the home's own is.
inline constexpr const char* kUserServerAddress = "unix:server.sock";

// Ends the home's servers by signals, and returns when they are gone or at the deadline. They are
// found in /proc, since their socket and their lock file may have been removed.
void EndServerProcesses(const Home& home, absl::Time deadline);

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_SERVER_PROCESS_H_
