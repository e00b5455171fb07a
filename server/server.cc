#include "server/server.h"

#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "absl/synchronization/notification.h"
#include "base/status_macros.h"
#include "cache/rocksdb_store.h"
#include "server/grpc_frontend.h"
#include "server/handlers.h"
#include "server/kernel_provider.h"
#include "server/metered_store.h"
#include "server/metrics.h"
#include "server/socket_claim.h"
#include "server/worker/fingerprint.h"
#include "server/worker_pool.h"

namespace opkiln {
namespace {

constexpr absl::Duration kDrainTime = absl::Seconds(5);

// A cancelled call stays open until its job ends, so at the deadline the jobs must end too.
void Drain(GrpcFrontend& frontend, Executor& executor) {
  const absl::Time deadline = absl::Now() + kDrainTime;
  absl::Notification drained;
  const std::jthread stopper([&] {
    drained.WaitForNotificationWithDeadline(deadline);
    executor.Stop();
  });
  frontend.Drain(deadline);
  drained.Notify();
}

}  // namespace

// The layers are destroyed from the bottom of this function to its top.
absl::Status RunServer(const ServerOptions& options, Lifetime& lifetime,
                       absl::FunctionRef<void(const Endpoints&)> on_ready) {
  Endpoints bound = options.endpoints;
  const std::string fingerprint(CompilerFingerprint());

  FileDescriptor socket_claim;  // Released last: a successor then finds the cache closed.
  if (bound.listen.is_unix()) {
    OPKILN_ASSIGN_OR_RETURN(socket_claim, ClaimSocket(bound.listen.socket_path));
  }

  Metrics metrics;
  if (bound.metrics) {
    OPKILN_ASSIGN_OR_RETURN(bound.metrics->port, metrics.Expose(bound.metrics->ToString()));
  }

  OPKILN_ASSIGN_OR_RETURN(std::unique_ptr<Store> store, OpenRocksDbStore(options.cache_directory));
  store = MeterStore(std::move(store), metrics);

  std::optional<KernelProvider> kernels;  // Outlives the executor, whose threads run its code.
  OPKILN_ASSIGN_OR_RETURN(const std::unique_ptr<Executor> executor,
                          StartWorkerPool({.program = options.worker_program,
                                           .size = options.workers,
                                           .job_timeout = options.compile_timeout},
                                          metrics));
  kernels.emplace(fingerprint, *store, *executor, metrics);

  const Handlers handlers(
      {.fingerprint = fingerprint,
       // Status reports it to clients, whose working directory is another.
       .cache_directory = std::filesystem::absolute(options.cache_directory),
       .per_user = bound.listen.is_unix() && options.idle_timeout != absl::InfiniteDuration(),
       .store = *store,
       .executor = *executor,
       .kernels = *kernels,
       .metrics = metrics,
       .lifetime = lifetime});
  OPKILN_ASSIGN_OR_RETURN(const std::unique_ptr<GrpcFrontend> frontend,
                          GrpcFrontend::Start(bound.listen, options.workers, handlers, lifetime));
  bound.listen = frontend->address();

  on_ready(bound);
  lifetime.AwaitEnd(options.idle_timeout);
  Drain(*frontend, *executor);
  return absl::OkStatus();
}

}  // namespace opkiln
