#include "server/server.h"

#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "absl/synchronization/notification.h"
#include "base/periodic.h"
#include "base/status_macros.h"
#include "cache/disk_cache.h"
#include "cache/memory_tier.h"
#include "server/cluster/admin_log.h"
#include "server/cluster/cluster_executor.h"
#include "server/jobs/kernel_provider.h"
#include "server/pool/worker_pool.h"
#include "server/rpc/admin_service.h"
#include "server/rpc/compiler_service.h"
#include "server/rpc/grpc_frontend.h"
#include "server/rpc/handlers.h"
#include "server/rpc/socket_claim.h"
#include "server/telemetry/log.h"
#include "server/telemetry/metered_store.h"
#include "server/telemetry/metrics.h"
#include "server/worker/fingerprint.h"

namespace opkiln {
namespace {

constexpr absl::Duration kDrainTime = absl::Seconds(5);
constexpr absl::Duration kMonitorInterval = absl::Milliseconds(500);

// Copies the server's state to the metrics, the health checks and the log.
class StatusMonitor {
 public:
  StatusMonitor(const Handlers& handlers, Metrics& metrics, GrpcFrontend& frontend)
      : handlers_(handlers), metrics_(metrics), frontend_(frontend) {}

  void operator()() {
    const v1::GetStatusResponse status = handlers_.GetStatus();
    metrics_.UpdateFrom(status);
    frontend_.SetReady(!status.workers().pids().empty() || status.cluster().workers() > 0);
    const std::string& problem = status.cache().problem();
    const bool has_problem = !problem.empty();
    if (has_problem == has_problem_) return;
    has_problem_ = has_problem;
    Log(has_problem_ ? absl::LogSeverity::kError : absl::LogSeverity::kWarning,
        has_problem_ ? "new kernels are kept only in memory" : "the cache takes writes again",
        {{"error", problem}});
  }

 private:
  const Handlers& handlers_;
  Metrics& metrics_;
  GrpcFrontend& frontend_;
  bool has_problem_ = false;
};

// A cancelled call stays open until its job ends, so at the deadline the jobs must end too.
void Drain(GrpcFrontend& frontend, Gate& gate, Lifetime& lifetime, Executor& executor) {
  // gRPC takes the deadline too, so it is on the system's clock.
  const absl::Time deadline = absl::Now() + kDrainTime;
  absl::Notification drained;
  const std::jthread stopper([&] {
    drained.WaitForNotificationWithDeadline(deadline);
    executor.Stop();
  });
  frontend.MarkNotServing();
  gate.Close();
  // A port stays open, so that new clients can tell a restart from a wrong address. A socket closes
  // at once, since that is what tells a successor to wait for it.
  if (!frontend.address().is_unix()) lifetime.AwaitNoCalls(deadline);
  frontend.Drain(deadline);
  drained.Notify();
}

}  // namespace

// The layers are destroyed from the bottom of this function to its top.
absl::Status RunServer(const ServerOptions& options, const Clock& clock, Lifetime& lifetime,
                       absl::FunctionRef<void(const Endpoints&)> on_ready) {
  Endpoints bound = options.endpoints;
  const std::string fingerprint(CompilerFingerprint());
  const Toolchain toolchain = {fingerprint, options.assembler};

  FileDescriptor socket_claim;  // Released last: a successor then finds the cache closed.
  if (bound.listen.is_unix()) {
    OPKILN_ASSIGN_OR_RETURN(socket_claim, ClaimSocket(bound.listen.socket_path));
  }

  Metrics metrics;
  if (bound.metrics) {
    OPKILN_ASSIGN_OR_RETURN(bound.metrics->port, metrics.Expose(bound.metrics->ToString()));
  }

  OPKILN_ASSIGN_OR_RETURN(const std::unique_ptr<DiskCache> disk,
                          DiskCache::Open(options.cache_directory, options.cache_bytes, clock));
  MeteredStore metered(*disk, metrics);
  MemoryTier store(metered, options.memory_tier_bytes);
  const auto purge = [&] {
    absl::StatusOr<uint64_t> removed = disk->Purge();
    store.Clear();
    return removed;
  };
  Preparer preparer(toolchain, options.memory_tier_bytes / 2);

  std::optional<KernelProvider> kernels;  // Outlives the executor, whose threads run its code.
  OPKILN_ASSIGN_OR_RETURN(std::unique_ptr<Executor> pool,
                          StartWorkerPool(options.workers, metrics, clock));
  Executor* executor = pool.get();
  std::optional<cluster::ClusterExecutor> cluster;
  if (options.queue) {
    executor =
        &cluster.emplace(*options.queue, fingerprint, std::move(pool), metered, metrics, clock);
  }
  kernels.emplace(fingerprint, store, *executor, metrics, clock);
  const PinRebuilder rebuilder(metered, *kernels);
  Pins pins(options.cache_directory / "pins", toolchain, *disk, rebuilder, clock);
  std::unique_ptr<cluster::AdminLog> admin_log;
  if (cluster) {
    admin_log = std::make_unique<cluster::AdminLog>(
        *options.queue, fingerprint,
        cluster::AdminLog::Parts{.file = options.cache_directory / "notices",
                                 .pins = pins,
                                 .purge = [&] { return purge().status(); },
                                 .executor = *cluster,
                                 .clock = clock});
  }
  const Handlers handlers(
      {.toolchain = toolchain,
       // Status reports it to clients, whose working directory is another.
       .cache_directory = std::filesystem::absolute(options.cache_directory),
       .per_user = bound.listen.is_unix() && options.idle_timeout != absl::InfiniteDuration(),
       .preparer = preparer,
       .store = store,
       .disk = *disk,
       .pins = pins,
       .executor = *executor,
       .kernels = *kernels,
       .metrics = metrics,
       .lifetime = lifetime,
       .clock = clock});
  Gate gate(options.access, metrics, bound.listen.port);
  OPKILN_ASSIGN_OR_RETURN(
      const std::unique_ptr<GrpcFrontend> frontend,
      GrpcFrontend::Start(
          bound.listen, options.tls,
          {NewCompilerService(options.import_threads, handlers, gate, lifetime, clock),
           NewAdminService({toolchain, *disk, store, purge, pins, rebuilder, gate, lifetime,
                            admin_log.get()})}));
  bound.listen = frontend->address();
  gate.set_port(bound.listen.port);
  const Periodic monitor(clock, kMonitorInterval, StatusMonitor(handlers, metrics, *frontend));

  on_ready(bound);
  lifetime.AwaitEnd(options.idle_timeout);
  Drain(*frontend, gate, lifetime, *executor);
  return absl::OkStatus();
}

}  // namespace opkiln
