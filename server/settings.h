#ifndef OPKILN_SERVER_SETTINGS_H_
#define OPKILN_SERVER_SETTINGS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/server.h"

namespace opkiln {

// The command line, as typed.
struct ServerFlags {
  std::string listen = "127.0.0.1:7433";
  std::string metrics;
  bool insecure = false;
  bool public_metrics = false;
  TlsFiles tls;
  std::string token_file;
  std::vector<std::string> admin_names;
  std::string queue;
  std::string cache_dir;
  uint64_t cache_size = uint64_t{10} << 30;
  std::string worker_program;
  std::string ptxas;
  std::optional<int> workers;
  std::optional<uint64_t> worker_memory;
  int queue_size = WorkerPoolOptions().queue_size;
  double compile_timeout_seconds = 60;
  std::optional<double> idle_timeout_seconds;
};

// Checks the flags, and fills in the defaults that depend on the machine. If the cache directory is
// the default one, creates it.
absl::StatusOr<ServerOptions> ResolveFlags(const ServerFlags& flags);

}  // namespace opkiln

#endif  // OPKILN_SERVER_SETTINGS_H_
