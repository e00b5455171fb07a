#include "server/telemetry/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <vector>

#include "opkiln/v1/service.pb.h"
#include "server/telemetry/job_metrics.h"

namespace opkiln {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Gauge;
using prometheus::Histogram;

// From a hit in memory to the default compile timeout.
Histogram::BucketBoundaries SecondsBuckets() {
  return {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05,
          0.1,    0.25,    0.5,    1,     2.5,    5,     10,   30,    60};
}

// One series per value of an enum, in its order. All exist from the start, so that the first event
// shows as an increase.
template <typename Metric, typename... Arguments>
std::vector<Metric*> AddEach(Family<Metric>& family, const std::string& label,
                             const std::vector<std::string>& values,
                             const Arguments&... arguments) {
  std::vector<Metric*> series;
  series.reserve(values.size());
  for (const std::string& value : values) {
    series.push_back(&family.Add({{label, value}}, arguments...));
  }
  return series;
}

// By their numbers, from 1 on.
std::vector<std::string> ErrorCodeNames() {
  std::vector<std::string> names;
  for (int code = 1; code <= static_cast<int>(absl::StatusCode::kUnauthenticated); ++code)
    names.push_back(absl::StatusCodeToString(static_cast<absl::StatusCode>(code)));
  return names;
}

void Set(Gauge* gauge, int64_t value) { gauge->Set(static_cast<double>(value)); }

void RaiseTo(Counter& counter, uint64_t total) {
  counter.Increment(static_cast<double>(total) - counter.Value());
}

uint64_t Total(const std::vector<Counter*>& counters) {
  double total = 0;
  for (const Counter* counter : counters) total += counter->Value();
  return static_cast<uint64_t>(total);
}

}  // namespace

struct Metrics::Series {
  Family<Counter>& Counters(const std::string& name, const std::string& help) const {
    return prometheus::BuildCounter().Name(name).Help(help).Register(*registry);
  }
  Family<Gauge>& Gauges(const std::string& name, const std::string& help) const {
    return prometheus::BuildGauge().Name(name).Help(help).Register(*registry);
  }
  Family<Histogram>& Histograms(const std::string& name, const std::string& help) const {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(*registry);
  }

  const std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
  const std::vector<std::string> results = {"hit", "miss", "merged", "error"};
  const std::vector<std::string> priorities = {"waiting", "warm_up"};
  const std::vector<std::string> problem_kinds = {"workers", "cache", "pins",
                                                  "tokens",  "queue", "secret"};

  Counter& compiles =
      Counters("opkiln_compiles_total", "Kernels that this server had compiled.").Add({});
  const std::vector<Counter*> requests =
      AddEach(Counters("opkiln_requests_total", "Compile requests of jobs."), "result", results);
  const std::vector<Counter*> warm_up_requests =
      AddEach(Counters("opkiln_warm_up_requests_total", "Compile requests of warm-ups."), "result",
              results);
  JobMetrics jobs{*registry};
  const std::vector<Counter*> worker_restarts =
      AddEach(Counters("opkiln_worker_restarts_total", "Workers that had to be replaced."),
              "reason", {"crash", "timeout"});
  const std::vector<Counter*> cache_errors =
      AddEach(Counters("opkiln_cache_errors_total", "Cache failures and damaged entries."),
              "operation", {"read", "write"});
  const std::vector<Histogram*> request_seconds =
      AddEach(Histograms("opkiln_request_duration_seconds", "From a request to its reply."),
              "result", results, SecondsBuckets());
  Family<Histogram>& compile_seconds =
      Histograms("opkiln_compile_duration_seconds", "From ordering a compile to its result.");
  Family<Histogram>& stage_seconds =
      Histograms("opkiln_stage_duration_seconds", "Time in one stage of the compiler.");
  const std::vector<Counter*> errors =
      AddEach(Counters("opkiln_errors_total", "Calls and batch items that failed."), "code",
              ErrorCodeNames());
  const std::vector<Histogram*> queue_seconds =
      AddEach(Histograms("opkiln_queue_wait_seconds", "From ordering a compile to its start."),
              "priority", priorities, SecondsBuckets());
  Counter& seconds_saved = Counters("opkiln_compile_saved_seconds_total",
                                    "Compile time that hits and merging spared jobs.")
                               .Add({});

  Gauge* ready = &Gauges("opkiln_ready", "1 if the server can serve a miss.").Add({});
  const std::vector<Gauge*> problems = AddEach(
      Gauges("opkiln_problem", "1 while the status lists this kind."), "kind", problem_kinds);
  Gauge* large_imports =
      &Gauges("opkiln_large_imports", "Large graphs that are being read, or wait for that.")
           .Add({});
  const std::vector<Gauge*> queued =
      AddEach(Gauges("opkiln_queue_jobs", "Jobs that wait for a worker."), "priority", priorities);
  Gauge* queue_limit = &Gauges("opkiln_queue_limit_jobs", "The queue's bound.").Add({});
  const std::vector<Gauge*> workers =
      AddEach(Gauges("opkiln_workers", "Places in the pool."), "state", {"busy", "idle", "down"});
  Gauge* cache_bytes = &Gauges("opkiln_cache_bytes", "Disk use of the cache.").Add({});
  Gauge* cache_limit = &Gauges("opkiln_cache_limit_bytes", "The cache's bound.").Add({});
  Gauge* cache_usable =
      &Gauges("opkiln_cache_usable_bytes", "The part of that bound for which the disk has room.")
           .Add({});
  Gauge* cache_keys = &Gauges("opkiln_cache_keys", "Keys on disk, as an estimate.").Add({});
  Gauge* cache_writable = &Gauges("opkiln_cache_writable", "1 if the store takes writes.").Add({});
  const std::vector<Gauge*> pinned = AddEach(
      Gauges("opkiln_pinned_requests", "Requests in pinned sets."), "state", {"stored", "missing"});
  Counter& evictions = Counters("opkiln_cache_evictions_total", "Keys evicted for room.").Add({});
  Counter& removals =
      Counters("opkiln_cache_removals_total", "Times that the store was removed and made again.")
          .Add({});
  Counter& corruptions =
      Counters("opkiln_cache_corruptions_total", "Damaged entries, tables and pin files.").Add({});

  // These have a series only in a cluster.
  Family<Gauge>& cluster_connected = Gauges("opkiln_cluster_connected", "1 if the queue answers.");
  Family<Gauge>& cluster_workers =
      Gauges("opkiln_cluster_workers", "Workers with this fingerprint.");
  Family<Counter>& cluster_forgeries =
      Counters("opkiln_cluster_forgeries_total", "Results with a wrong MAC.");
};

Metrics::Metrics() : series_(std::make_unique<Series>()) {}

Metrics::~Metrics() = default;

std::string Metrics::Text() const {
  return prometheus::TextSerializer().Serialize(series_->registry->Collect());
}

void Metrics::CountRequest(RequestResult result, absl::Duration time) {
  series_->requests[static_cast<size_t>(result)]->Increment();
  series_->request_seconds[static_cast<size_t>(result)]->Observe(absl::ToDoubleSeconds(time));
}

void Metrics::CountWarmUpRequest(RequestResult result) {
  series_->warm_up_requests[static_cast<size_t>(result)]->Increment();
}

JobMetrics& Metrics::jobs() const { return series_->jobs; }

void Metrics::CountCompile(const std::string& target, absl::Duration time) {
  series_->compiles.Increment();
  series_->compile_seconds.Add({{"target", target}}, SecondsBuckets())
      .Observe(absl::ToDoubleSeconds(time));
}

void Metrics::CountStage(const std::string& target, const std::string& stage, absl::Duration time) {
  series_->stage_seconds.Add({{"stage", stage}, {"target", target}}, SecondsBuckets())
      .Observe(absl::ToDoubleSeconds(time));
}

void Metrics::CountWorkerRestart(WorkerFault fault) {
  series_->worker_restarts[static_cast<size_t>(fault)]->Increment();
}

void Metrics::CountCacheError(CacheOperation operation) {
  series_->cache_errors[static_cast<size_t>(operation)]->Increment();
}

void Metrics::CountError(absl::StatusCode code) {
  const size_t index = static_cast<size_t>(code) - 1;
  if (index < series_->errors.size()) series_->errors[index]->Increment();
}

void Metrics::CountQueueWait(bool is_warm_up, absl::Duration time) {
  series_->queue_seconds[is_warm_up ? 1 : 0]->Observe(absl::ToDoubleSeconds(time));
}

void Metrics::CountTimeSaved(absl::Duration time) {
  series_->seconds_saved.Increment(absl::ToDoubleSeconds(time));
}

void Metrics::AddLargeImports(int change) { series_->large_imports->Increment(change); }

void Metrics::SetReady(bool is_ready) { Set(series_->ready, is_ready ? 1 : 0); }

bool Metrics::is_ready() const { return series_->ready->Value() > 0; }

void Metrics::UpdateFrom(const v1::GetStatusResponse& status) {
  SetReady(status.is_ready());
  for (size_t i = 0; i < series_->problems.size(); ++i) {
    Set(series_->problems[i], std::ranges::count(status.problems(), series_->problem_kinds[i],
                                                 &v1::GetStatusResponse::Problem::kind));
  }

  const v1::GetStatusResponse::Workers& workers = status.workers();
  Set(series_->queued[0], workers.queued_jobs() - workers.queued_warm_up_jobs());
  Set(series_->queued[1], workers.queued_warm_up_jobs());
  Set(series_->queue_limit, workers.queue_size());
  const int64_t busy = std::min<int64_t>(workers.busy(), workers.pids_size());
  Set(series_->workers[0], busy);
  Set(series_->workers[1], workers.pids_size() - busy);
  Set(series_->workers[2], workers.configured() - workers.pids_size());

  const v1::GetStatusResponse::Cache& cache = status.cache();
  Set(series_->cache_bytes, cache.bytes());
  Set(series_->cache_limit, cache.max_bytes());
  Set(series_->cache_usable, cache.usable_bytes());
  RaiseTo(series_->removals, cache.removals());
  Set(series_->cache_keys, cache.keys());
  Set(series_->cache_writable, cache.problem().empty() ? 1 : 0);
  RaiseTo(series_->evictions, cache.evictions());
  RaiseTo(series_->corruptions, cache.corruptions());
  int64_t requests = 0;
  int64_t missing = 0;
  for (const v1::PinnedSet& set : cache.pins()) {
    requests += set.requests();
    missing += set.missing();
  }
  Set(series_->pinned[0], requests - missing);
  Set(series_->pinned[1], missing);

  if (!status.has_cluster()) return;
  Set(&series_->cluster_connected.Add({}), status.cluster().is_connected() ? 1 : 0);
  Set(&series_->cluster_workers.Add({}), status.cluster().workers());
  RaiseTo(series_->cluster_forgeries.Add({}), status.cluster().forgeries());
}

double Metrics::seconds_saved() const { return series_->seconds_saved.Value(); }

uint64_t Metrics::requests(RequestResult result) const {
  return Total({series_->requests[static_cast<size_t>(result)]});
}

uint64_t Metrics::warm_up_requests(RequestResult result) const {
  return Total({series_->warm_up_requests[static_cast<size_t>(result)]});
}

uint64_t Metrics::compiles() const { return Total({&series_->compiles}); }

uint64_t Metrics::worker_restarts() const { return Total(series_->worker_restarts); }

uint64_t Metrics::cache_errors() const { return Total(series_->cache_errors); }

}  // namespace opkiln
