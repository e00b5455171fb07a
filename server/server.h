// The one place where the server's layers are put together.

#ifndef OPKILN_SERVER_SERVER_H_
#define OPKILN_SERVER_SERVER_H_

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/auth/tls.h"
#include "server/cluster/options.h"
#include "server/pool/worker_pool.h"
#include "server/rpc/address.h"
#include "server/rpc/lifetime.h"

namespace opkiln {

struct Endpoints {
  Address listen;
  std::optional<Address> metrics;
};

struct ServerOptions {
  // Clients start such a server, and may shut it down.
  bool is_per_user() const {
    return endpoints.listen.is_unix() && idle_timeout != absl::InfiniteDuration();
  }

  Endpoints endpoints;
  TlsFiles tls;
  std::string token_file;
  std::vector<std::string> admin_names;
  std::filesystem::path cache_directory;
  uint64_t cache_bytes = 0;
  uint64_t memory_tier_bytes = 0;
  WorkerPoolOptions workers;
  std::string assembler;  // The version of the workers' ptxas, if they have one.
  int threads = 1;        // Of each pool that reads or imports requests.
  std::optional<cluster::QueueOptions> queue;
  absl::Duration idle_timeout = absl::InfiniteDuration();
};

// Starts a server, tells `on_ready` the addresses that it bound, and serves until `lifetime` ends.
// Once started, it fails only if the file of its Unix socket is removed.
absl::Status RunServer(const ServerOptions& options, const Clock& clock, Lifetime& lifetime,
                       absl::FunctionRef<void(const Endpoints&)> on_ready);

}  // namespace opkiln

#endif  // OPKILN_SERVER_SERVER_H_
