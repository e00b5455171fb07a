// What the server counts. docs/monitoring.md lists the names.

#ifndef OPKILN_SERVER_TELEMETRY_METRICS_H_
#define OPKILN_SERVER_TELEMETRY_METRICS_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace opkiln {
namespace v1 {
class GetStatusResponse;
}  // namespace v1

class JobMetrics;

enum class RequestResult : uint8_t { kHit, kMiss, kMerged, kError };
enum class WorkerFault : uint8_t { kCrash, kTimeout };
enum class CacheOperation : uint8_t { kRead, kWrite };

// Thread-safe. Label values must come from a fixed set, never from a client.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  // In Prometheus's text format.
  std::string Text() const;

  JobMetrics& jobs() const;

  void CountRequest(RequestResult result, absl::Duration time);
  void CountWarmUpRequest(RequestResult result);
  void CountCompile(const std::string& target, absl::Duration time);
  void CountStage(const std::string& target, const std::string& stage, absl::Duration time);
  void CountWorkerRestart(WorkerFault fault);
  void CountCacheError(CacheOperation operation);
  void CountError(absl::StatusCode code);
  void CountQueueWait(bool is_warm_up, absl::Duration time);
  void CountTimeSaved(absl::Duration time);
  void AddLargeImports(int change);
  void SetReady(bool is_ready);
  // Sets the series that are a state, or that another layer counts. One thread at a time.
  void UpdateFrom(const v1::GetStatusResponse& status);

  bool is_ready() const;
  uint64_t requests(RequestResult result) const;
  uint64_t warm_up_requests(RequestResult result) const;
  uint64_t compiles() const;
  uint64_t worker_restarts() const;
  uint64_t cache_errors() const;
  double seconds_saved() const;

 private:
  struct Series;
  const std::unique_ptr<Series> series_;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_TELEMETRY_METRICS_H_
