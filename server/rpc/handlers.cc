#include "server/rpc/handlers.h"

#include <unistd.h>

#include <utility>

#include "abi/artifact.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "compiler/target/target.h"
#include "server/jobs/wire_error.h"
#include "server/telemetry/job_metrics.h"
#include "server/telemetry/log.h"

namespace opkiln {
namespace {

bool IsDigest(std::string_view text) {
  return text.size() == 64 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

v1::CompileResponse Respond(const PreparedJob& prepared, const Kernel& kernel, bool omit_artifact) {
  v1::CompileResponse response;
  response.set_key(prepared.key);
  response.set_digest(kernel.artifact.digest);
  response.set_artifact_size(kernel.artifact.bytes.size());
  response.set_cache_hit(kernel.cache_hit);
  if (!omit_artifact) response.set_artifact(kernel.artifact.bytes);
  response.mutable_stages()->Assign(kernel.stages.begin(), kernel.stages.end());
  response.mutable_inputs()->Assign(prepared.inputs.begin(), prepared.inputs.end());
  response.mutable_outputs()->Assign(prepared.outputs.begin(), prepared.outputs.end());
  return response;
}

// A kernel that was warmed for the base target spares a job the compile. Only a warm-up adds the
// target's own kernel beside it.
std::optional<Blob> FindForBaseTarget(Store& store, const v1::CompileRequest& request,
                                      const PreparedJob& job) {
  const bool warms = request.priority() == v1::PRIORITY_WARM_UP && !request.cache_only();
  if (!job.base_key || warms || request.bypass_cache() || store.Get(job.key).ok())
    return std::nullopt;
  absl::StatusOr<Blob> stored = store.Get(*job.base_key);
  return stored.ok() ? std::optional(*std::move(stored)) : std::nullopt;
}

void AddProblem(const char* kind, const absl::Status& cause, v1::GetStatusResponse& status) {
  if (cause.ok()) return;
  v1::GetStatusResponse::Problem& problem = *status.add_problems();
  problem.set_kind(kind);
  problem.set_message(ToWire(cause).message());
}

bool IsWarmUp(const Origin& origin) { return origin.priority == Priority::kWarmUp; }

v1::GetStatusResponse::Requests CountsOf(absl::FunctionRef<uint64_t(RequestResult)> count) {
  v1::GetStatusResponse::Requests requests;
  requests.set_hits(count(RequestResult::kHit));
  requests.set_misses(count(RequestResult::kMiss));
  requests.set_merged(count(RequestResult::kMerged));
  requests.set_failed(count(RequestResult::kError));
  return requests;
}

RequestResult ResultOf(const absl::StatusOr<v1::CompileResponse>& response) {
  if (!response.ok()) return RequestResult::kError;
  if (response->cache_hit()) return RequestResult::kHit;
  return response->merged() ? RequestResult::kMerged : RequestResult::kMiss;
}

}  // namespace

template <typename Request, typename Response>
void Handlers::PrepareAndServe(const Request& request, Caller<Response> caller) const {
  Preparer::Ticket<Preparer::Job> ticket = {.origin = caller.origin,
                                            .is_cancelled = caller.is_cancelled};
  ticket.done = [this, &request, caller = std::move(caller)](const Preparer::Result& job) mutable {
    if (!job.ok()) return caller.reply(job.status());
    Serve(request, *job, std::move(caller));
  };
  parts_.preparer.Prepare(request, std::move(ticket));
}

void Handlers::Compile(const v1::CompileRequest& request,
                       Caller<v1::CompileResponse> caller) const {
  caller.reply = [this, arrival = caller.arrival, is_probe = request.cache_only(),
                  is_warm_up = IsWarmUp(caller.origin),
                  send = std::move(caller.reply)](absl::StatusOr<v1::CompileResponse> r) mutable {
    if (!is_probe && is_warm_up) parts_.metrics.CountWarmUpRequest(ResultOf(r));
    if (!is_probe && !is_warm_up)
      parts_.metrics.CountRequest(ResultOf(r), parts_.clock.Now() - arrival);
    send(std::move(r));
  };
  PrepareAndServe(request, std::move(caller));
}

void Handlers::Serve(const v1::CompileRequest& request,
                     const std::shared_ptr<const PreparedJob>& prepared,
                     Caller<v1::CompileResponse> caller) const {
  const PreparedJob& job = *prepared;
  auto reply = std::move(caller.reply);
  if (std::optional<Blob> stored = FindForBaseTarget(parts_.store, request, job)) {
    if (!request.cache_only()) parts_.metrics.CountTimeSaved(stored->cost);
    v1::CompileResponse response =
        Respond(job, {*std::move(stored), /*cache_hit=*/true}, request.omit_artifact());
    response.set_key(*job.base_key);
    return reply(std::move(response));
  }
  if (request.cache_only()) {
    absl::StatusOr<Blob> stored = parts_.store.Get(job.key);
    if (!stored.ok()) return reply(absl::NotFoundError("the kernel is not in the cache"));
    return reply(Respond(job, {*std::move(stored), /*cache_hit=*/true}, request.omit_artifact()));
  }
  Waiter waiter{.origin = caller.origin, .is_cancelled = std::move(caller.is_cancelled)};
  waiter.done = [this, reply = std::move(reply), prepared, omit_artifact = request.omit_artifact(),
                 origin = std::move(caller.origin)](const absl::StatusOr<Kernel>& kernel,
                                                    bool merged) mutable {
    if (!kernel.ok()) return reply(kernel.status());
    RecordOutcome(*prepared, origin, *kernel, merged);
    v1::CompileResponse response = Respond(*prepared, *kernel, omit_artifact);
    response.set_merged(merged);
    reply(std::move(response));
  };
  if (request.bypass_cache()) {
    parts_.kernels.CompileUncached(job.key, job.job, std::move(waiter));
  } else {
    parts_.kernels.Get(job.key, job.job, std::move(waiter));
  }
}

void Handlers::RecordOutcome(const PreparedJob& prepared, const Origin& origin,
                             const Kernel& kernel, bool merged) const {
  if (kernel.cache_hit || merged) {
    if (!IsWarmUp(origin)) parts_.metrics.CountTimeSaved(kernel.artifact.cost);
    return;
  }
  Log(absl::LogSeverity::kInfo, "compiled",
      {{"request_id", origin.request_id},
       {"client", origin.client},
       {"key", prepared.key},
       {"target", prepared.job.target().name()},
       {"seconds", absl::StrCat(absl::ToDoubleSeconds(kernel.artifact.cost))}});
}

void Handlers::Explain(const v1::ExplainRequest& request,
                       Caller<v1::ExplainResponse> caller) const {
  PrepareAndServe(request, std::move(caller));
}

void Handlers::Serve(const v1::ExplainRequest& request,
                     const std::shared_ptr<const PreparedJob>& prepared,
                     Caller<v1::ExplainResponse> caller) const {
  v1::ExplainResponse response;
  response.set_key(prepared->key);
  response.set_graph(prepared->job.graph());
  if (request.key_only()) return caller.reply(std::move(response));

  Waiter waiter{.origin = std::move(caller.origin), .is_cancelled = std::move(caller.is_cancelled)};
  waiter.done = [reply = std::move(caller.reply), response = std::move(response)](
                    const absl::StatusOr<Kernel>& kernel, bool /*merged*/) mutable {
    if (!kernel.ok()) return reply(kernel.status());
    response.mutable_stages()->Assign(kernel->stages.begin(), kernel->stages.end());
    reply(std::move(response));
  };
  parts_.kernels.CompileUncached(prepared->key, prepared->job, std::move(waiter));
}

void Handlers::Differentiate(const v1::DifferentiateRequest& request,
                             Caller<v1::DifferentiateResponse> caller) const {
  Preparer::Ticket<std::string> ticket = {.origin = caller.origin,
                                          .is_cancelled = caller.is_cancelled};
  ticket.done = [reply = std::move(caller.reply)](const absl::StatusOr<std::string>& text) mutable {
    if (!text.ok()) return reply(text.status());
    v1::DifferentiateResponse response;
    response.set_graph(*text);
    reply(std::move(response));
  };
  parts_.preparer.Differentiate(request, std::move(ticket));
}

absl::StatusOr<v1::FetchResponse> Handlers::Fetch(const v1::FetchRequest& request) const {
  if (!IsDigest(request.digest())) {
    return absl::InvalidArgumentError("a digest is 64 lower-case hexadecimal digits");
  }
  absl::StatusOr<Blob> blob = parts_.store.GetByDigest(request.digest());
  // Whatever the cause, the caller's remedy is the same.
  if (!blob.ok()) {
    return absl::NotFoundError(
        absl::StrCat("the cache has no artifact ", request.digest(), "; compile its graph again"));
  }
  v1::FetchResponse response;
  response.set_artifact(std::move(blob->bytes));
  return response;
}

v1::GetStatusResponse Handlers::GetStatus() const {
  const Metrics& metrics = parts_.metrics;
  v1::GetStatusResponse status;
  status.set_fingerprint(parts_.toolchain.fingerprint);
  status.set_assembler(parts_.toolchain.assembler);
  status.set_pid(getpid());
  status.set_uptime_seconds(absl::ToDoubleSeconds(parts_.clock.Now() - started_at_));
  status.set_abi_version(abi::kAbiVersion);
  status.set_compiles(metrics.compiles());
  status.set_seconds_saved(metrics.seconds_saved());
  for (const Target& target : AllTargets()) status.add_targets(target.name);

  const ExecutorLoad load = parts_.executor.Load();
  v1::GetStatusResponse::Workers& workers = *status.mutable_workers();
  workers.set_configured(load.workers);
  workers.set_busy(load.busy);
  workers.set_queued_jobs(load.queued);
  workers.set_queued_warm_up_jobs(load.queued_warm_up);
  workers.set_queue_size(load.queue_size);
  workers.set_restarts(metrics.worker_restarts());
  workers.mutable_pids()->Assign(load.pids.begin(), load.pids.end());

  if (load.cluster) {
    status.mutable_cluster()->set_is_connected(load.cluster->is_connected);
    status.mutable_cluster()->set_workers(load.cluster->workers);
    status.mutable_cluster()->set_forgeries(load.cluster->forgeries);
  }

  const DiskUsage usage = parts_.disk.Usage();
  v1::GetStatusResponse::Cache& cache = *status.mutable_cache();
  cache.set_directory(parts_.cache_directory);
  cache.set_keys(usage.keys);
  cache.set_artifacts(usage.blobs);
  cache.set_bytes(usage.bytes);
  cache.set_errors(metrics.cache_errors());
  cache.set_max_bytes(usage.max_bytes);
  cache.set_usable_bytes(usage.usable_bytes);
  cache.set_removals(usage.removals);
  cache.set_evictions(usage.evictions);
  cache.set_corruptions(usage.corruptions + parts_.pins.damaged_files());
  cache.set_problem(ToWire(usage.problem).message());
  for (v1::PinnedSet& set : parts_.pins.List()) *cache.add_pins() = std::move(set);

  *status.mutable_requests() = CountsOf(std::bind_front(&Metrics::requests, &metrics));
  status.mutable_requests()->set_local_hits(metrics.jobs().local_hits());
  *status.mutable_warm_up_requests() =
      CountsOf(std::bind_front(&Metrics::warm_up_requests, &metrics));

  status.set_is_ready(!load.pids.empty() || status.cluster().workers() > 0);
  AddProblem("workers", load.problem, status);
  AddProblem("cache", usage.problem, status);
  AddProblem("pins", parts_.pins.problem(), status);
  if (parts_.tokens != nullptr) AddProblem("tokens", parts_.tokens->problem(), status);
  if (load.cluster) {
    AddProblem("queue", load.cluster->queue_problem, status);
    AddProblem("secret", load.cluster->secret_problem, status);
  }
  return status;
}

absl::StatusOr<v1::ShutdownResponse> Handlers::Shutdown(const v1::ShutdownRequest& request) const {
  if (!parts_.per_user) {
    return absl::PermissionDeniedError(
        "only a server on a Unix socket with --idle-timeout obeys Shutdown; send this one SIGTERM");
  }
  if (request.fingerprint() != parts_.toolchain.fingerprint) {
    return absl::FailedPreconditionError(absl::StrCat(
        "this is not the server meant: its fingerprint is ", parts_.toolchain.fingerprint));
  }
  parts_.lifetime.RequestEnd();
  return v1::ShutdownResponse();
}

}  // namespace opkiln
