#include "server/server.h"

#include <functional>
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
#include "server/auth/token_file.h"
#include "server/cluster/admin_log.h"
#include "server/cluster/cluster_executor.h"
#include "server/http/http_frontend.h"
#include "server/jobs/kernel_provider.h"
#include "server/pool/worker_pool.h"
#include "server/rpc/admin_service.h"
#include "server/rpc/compiler_service.h"
#include "server/rpc/grpc_frontend.h"
#include "server/rpc/handlers.h"
#include "server/rpc/socket_claim.h"
#include "server/status_monitor.h"
#include "server/telemetry/job_metrics.h"
#include "server/telemetry/metered_store.h"
#include "server/telemetry/metrics.h"
#include "server/worker/fingerprint.h"

namespace opkiln {
namespace {

constexpr absl::Duration kDrainTime = absl::Seconds(5);
constexpr absl::Duration kMonitorInterval = absl::Milliseconds(500);
constexpr absl::Duration kWriteBackInterval = absl::Seconds(1);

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

// So that a user's first job shows as a rise from zero.
void AddKnownUsers(const AccessPolicy& access, JobMetrics& metrics) {
  if (!access.needs_credentials()) metrics.AddUser("");
  for (const std::string& name : access.TokenNames()) metrics.AddUser(JobTable::Printable(name));
}

// Returns when the calls have drained.
absl::Status ServeToTheEnd(const ServerOptions& options, const Clock& clock,
                           const StatusMonitor::Parts& parts, Gate& gate, Executor& executor,
                           absl::FunctionRef<void()> on_ready) {
  GrpcFrontend& frontend = parts.frontend;
  {
    StatusMonitor update(parts);
    update();
    const Periodic monitor(clock, kMonitorInterval, std::ref(update));
    on_ready();
    parts.lifetime.AwaitEnd(options.idle_timeout);
  }
  const bool has_lost_socket = frontend.HasLostSocket();
  parts.metrics.SetReady(false);
  Drain(frontend, gate, parts.lifetime, executor);
  if (!has_lost_socket) return absl::OkStatus();
  return absl::NotFoundError("the file of " + frontend.address().ToString() + " was removed");
}

std::unique_ptr<cluster::AdminLog> StartAdminLog(const ServerOptions& options,
                                                 const std::string& fingerprint, Pins& pins,
                                                 std::function<absl::Status()> purge,
                                                 cluster::ClusterExecutor& executor,
                                                 const Clock& clock) {
  return std::make_unique<cluster::AdminLog>(
      options.queue.value(), fingerprint,
      cluster::AdminLog::Parts{.file = options.cache_directory / "notices",
                               .pins = pins,
                               .purge = std::move(purge),
                               .executor = executor,
                               .clock = clock});
}

}  // namespace

// The layers are destroyed from the bottom of this function to its top.
absl::Status RunServer(const ServerOptions& options, const Clock& clock, Lifetime& lifetime,
                       absl::FunctionRef<void(const Endpoints&)> on_ready) {
  Endpoints bound = options.endpoints;
  const std::string fingerprint(CompilerFingerprint());
  const Toolchain toolchain = {fingerprint, options.assembler};

  AccessPolicy access;
  if (!options.tls.client_ca.empty()) access.AcceptCertificates(options.admin_names);
  std::unique_ptr<TokenFile> tokens;
  if (!options.token_file.empty()) {
    OPKILN_ASSIGN_OR_RETURN(tokens, TokenFile::Watch(options.token_file, access, clock));
  }

  FileDescriptor socket_claim;  // Released last: a successor then finds the cache closed.
  if (bound.listen.is_unix()) {
    OPKILN_ASSIGN_OR_RETURN(socket_claim, ClaimSocket(bound.listen.socket_path));
  }

  Metrics metrics;
  std::unique_ptr<HttpFrontend> http;
  if (bound.metrics) {
    OPKILN_ASSIGN_OR_RETURN(http, HttpFrontend::Start(*bound.metrics, metrics));
    bound.metrics = http->address();
  }

  OPKILN_ASSIGN_OR_RETURN(const std::unique_ptr<DiskCache> disk,
                          DiskCache::Open(options.cache_directory, options.cache_bytes, clock));
  MeteredStore metered(*disk, metrics);
  MemoryTier store(metered, options.memory_tier_bytes);
  const auto purge = [&] { return store.Purge([&] { return disk->Purge(); }); };
  const auto write_back = [&] { store.WriteBack(disk->TakeMissingKeys()); };
  const Periodic writer(clock, kWriteBackInterval, write_back);
  Preparer preparer(toolchain, options.memory_tier_bytes / 2, options.threads, metrics);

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
  const auto obey_purge = [&] { return purge().status(); };
  const auto admin_log =
      cluster ? StartAdminLog(options, fingerprint, pins, obey_purge, *cluster, clock) : nullptr;
  JobTable jobs(store, metrics, clock);
  AddKnownUsers(access, metrics.jobs());
  const Handlers handlers({.toolchain = toolchain,
                           // Status reports it to clients, whose working directory is another.
                           .cache_directory = std::filesystem::absolute(options.cache_directory),
                           .per_user = options.is_per_user(),
                           .preparer = preparer,
                           .store = store,
                           .disk = *disk,
                           .pins = pins,
                           .jobs = jobs,
                           .tokens = tokens.get(),
                           .executor = *executor,
                           .kernels = *kernels,
                           .metrics = metrics,
                           .lifetime = lifetime,
                           .clock = clock});
  Gate gate(access, metrics, bound.listen.port);
  OPKILN_ASSIGN_OR_RETURN(
      const std::unique_ptr<GrpcFrontend> frontend,
      GrpcFrontend::Start(bound.listen, options.tls, gate,
                          {NewCompilerService(options.threads, handlers, gate, lifetime, clock),
                           NewAdminService({toolchain, *disk, store, purge, pins, rebuilder, gate,
                                            lifetime, admin_log.get()})}));
  bound.listen = frontend->address();
  gate.set_port(bound.listen.port);
  absl::Status status =
      ServeToTheEnd(options, clock, {handlers, metrics, *frontend, pins, lifetime}, gate, *executor,
                    [&] { on_ready(bound); });
  write_back();
  return status;
}

}  // namespace opkiln
