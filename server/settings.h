#ifndef OPKILN_SERVER_SETTINGS_H_
#define OPKILN_SERVER_SETTINGS_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "server/server.h"

namespace opkiln {

// The command line, as typed.
struct ServerFlags {
  std::string listen = "127.0.0.1:7433";
  std::string metrics;
  bool insecure = false;
  std::string cache_dir;
  std::string worker_program;
  std::optional<int> workers;
  double compile_timeout_seconds = 60;
  std::optional<double> idle_timeout_seconds;
};

// Checks the flags, and fills in the defaults that depend on the machine. If the cache directory is
// the default one, creates it.
absl::StatusOr<ServerOptions> ResolveFlags(const ServerFlags& flags);

}  // namespace opkiln

#endif  // OPKILN_SERVER_SETTINGS_H_
