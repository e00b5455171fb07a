#include "server/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <exception>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"

namespace opkiln {
namespace {

using prometheus::Counter;
using prometheus::Family;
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
  Family<Histogram>& Histograms(const std::string& name, const std::string& help) const {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(*registry);
  }

  const std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
  const std::vector<std::string> results = {"hit", "miss", "merged", "error"};

  Counter& compiles =
      Counters("opkiln_compiles_total", "Kernels that this server had compiled.").Add({});
  const std::vector<Counter*> requests =
      AddEach(Counters("opkiln_requests_total", "Compile requests."), "result", results);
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

  std::optional<prometheus::Exposer> exposer;
};

Metrics::Metrics() : series_(std::make_unique<Series>()) {}

Metrics::~Metrics() = default;

absl::StatusOr<int> Metrics::Expose(const std::string& address) {
  try {
    prometheus::Exposer& exposer = series_->exposer.emplace(address);
    exposer.RegisterCollectable(series_->registry);
    return exposer.GetListeningPorts().at(0);
  } catch (const std::exception& error) {
    return absl::UnavailableError(
        absl::StrCat("cannot serve metrics on ", address, ": ", error.what()));
  }
}

void Metrics::CountRequest(RequestResult result, absl::Duration time) {
  series_->requests[static_cast<size_t>(result)]->Increment();
  series_->request_seconds[static_cast<size_t>(result)]->Observe(absl::ToDoubleSeconds(time));
}

void Metrics::CountCompile(const std::string& target, absl::Duration time) {
  series_->compiles.Increment();
  series_->compile_seconds.Add({{"target", target}}, SecondsBuckets())
      .Observe(absl::ToDoubleSeconds(time));
}

void Metrics::CountStage(const std::string& stage, absl::Duration time) {
  series_->stage_seconds.Add({{"stage", stage}}, SecondsBuckets())
      .Observe(absl::ToDoubleSeconds(time));
}

void Metrics::CountWorkerRestart(WorkerFault fault) {
  series_->worker_restarts[static_cast<size_t>(fault)]->Increment();
}

void Metrics::CountCacheError(CacheOperation operation) {
  series_->cache_errors[static_cast<size_t>(operation)]->Increment();
}

uint64_t Metrics::requests(RequestResult result) const {
  return Total({series_->requests[static_cast<size_t>(result)]});
}

uint64_t Metrics::compiles() const { return Total({&series_->compiles}); }

uint64_t Metrics::worker_restarts() const { return Total(series_->worker_restarts); }

uint64_t Metrics::cache_errors() const { return Total(series_->cache_errors); }

}  // namespace opkiln
