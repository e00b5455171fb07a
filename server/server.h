// The one place where the server's layers are put together.

#ifndef OPKILN_SERVER_SERVER_H_
#define OPKILN_SERVER_SERVER_H_

#include <filesystem>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/address.h"
#include "server/lifetime.h"

namespace opkiln {

struct Endpoints {
  Address listen;
  std::optional<Address> metrics;
};

struct ServerOptions {
  Endpoints endpoints;
  std::filesystem::path cache_directory;
  std::filesystem::path worker_program;
  int workers = 1;
  absl::Duration compile_timeout;
  absl::Duration idle_timeout = absl::InfiniteDuration();
};

// Starts a server, tells `on_ready` the addresses that it bound, and serves until `lifetime` ends.
// Only starting can fail.
absl::Status RunServer(const ServerOptions& options, Lifetime& lifetime,
                       absl::FunctionRef<void(const Endpoints&)> on_ready);

}  // namespace opkiln

#endif  // OPKILN_SERVER_SERVER_H_
