// The one place where the server's layers are put together.

#ifndef OPKILN_SERVER_SERVER_H_
#define OPKILN_SERVER_SERVER_H_

#include <filesystem>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/auth/access.h"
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
  Endpoints endpoints;
  TlsFiles tls;
  AccessPolicy access;
  std::filesystem::path cache_directory;
  uint64_t cache_bytes = 0;
  uint64_t memory_tier_bytes = 0;
  WorkerPoolOptions workers;
  std::string assembler;  // The version of the workers' ptxas, if they have one.
  int import_threads = 1;
  std::optional<cluster::QueueOptions> queue;
  absl::Duration idle_timeout = absl::InfiniteDuration();
};

// Starts a server, tells `on_ready` the addresses that it bound, and serves until `lifetime` ends.
// Only starting can fail.
absl::Status RunServer(const ServerOptions& options, const Clock& clock, Lifetime& lifetime,
                       absl::FunctionRef<void(const Endpoints&)> on_ready);

}  // namespace opkiln

#endif  // OPKILN_SERVER_SERVER_H_
