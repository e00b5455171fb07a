// Starting a program that outlives its caller.

#ifndef OPKILN_CLIENT_DAEMON_H_
#define OPKILN_CLIENT_DAEMON_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace opkiln::client {

// The absolute path of a program that stands beside the running executable, or else on PATH.
std::optional<std::string> FindProgram(std::string_view name);

struct Daemon {
  std::vector<std::string> command;  // The program's absolute path, then its arguments.
  std::string folder;                // Its working directory.
  std::string log;                   // The file that takes its stderr, emptied first.
};

// Starts the program and returns the first line of its stdout. It gets a session of its own, a
// private umask, all cores if OpenMP has bound the caller to some, and none of the caller's
// descriptors, and is not the caller's child. If it ends without a line, the error quotes the end
// of its log. Thread-safe.
absl::StatusOr<std::string> StartDaemon(const Daemon& daemon, absl::Time deadline);

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_DAEMON_H_
