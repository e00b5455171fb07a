// An executor over long-lived local processes.

#ifndef OPKILN_SERVER_POOL_WORKER_POOL_H_
#define OPKILN_SERVER_POOL_WORKER_POOL_H_

#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/clock.h"
#include "server/jobs/executor.h"
#include "server/telemetry/metrics.h"

namespace opkiln {

struct WorkerPoolOptions {
  std::filesystem::path program;
  std::string fingerprint;
  int size = 1;
  absl::Duration job_timeout = absl::Seconds(60);
  uint64_t worker_bytes = std::numeric_limits<uint64_t>::max();
  int queue_size = 4096;
  std::string ptxas;
  // Whether a client that tries again may reach another server, or replace this one. If so, a
  // worker of another build gives UNAVAILABLE, and otherwise FAILED_PRECONDITION.
  bool has_substitute = false;
};

// Returns when every worker is ready. Jobs run in a FairQueue's order. A worker that dies
// or overruns the timeout is replaced, and its job is tried once more; a second failure ends the
// job as INTERNAL or DEADLINE_EXCEEDED. `metrics` must outlive the pool.
absl::StatusOr<std::unique_ptr<Executor>> StartWorkerPool(WorkerPoolOptions options,
                                                          Metrics& metrics, const Clock& clock);

}  // namespace opkiln

#endif  // OPKILN_SERVER_POOL_WORKER_POOL_H_
