#ifndef OPKILN_SERVER_JOBS_EXECUTOR_H_
#define OPKILN_SERVER_JOBS_EXECUTOR_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "opkiln/v1/worker.pb.h"
#include "server/jobs/origin.h"

namespace opkiln {

struct ClusterLoad {
  bool is_connected = false;
  int workers = 0;
  uint64_t forgeries = 0;
  absl::Status queue_problem;   // Why Valkey cannot be used.
  absl::Status secret_problem;  // Some workers have another secret.
};

struct ExecutorLoad {
  int workers = 0;
  int busy = 0;
  int queued = 0;
  int queued_warm_up = 0;  // The part of `queued` that is warm-up.
  int queue_size = 0;
  std::vector<int> pids;  // Of the local workers that are ready or busy.
  absl::Status problem;   // Why a worker does not start, or there is none.
  std::optional<ClusterLoad> cluster;
};

inline absl::Status Stopping() { return absl::UnavailableError("the server is shutting down"); }

inline absl::Status Abandoned() { return absl::CancelledError("nobody waits any more"); }

inline absl::Duration CompileTime(const v1::JobResult& result) {
  absl::Duration total;
  for (const v1::Stage& stage : result.stages()) total += absl::Seconds(stage.seconds());
  return total;
}

// Runs jobs on workers. Thread-safe.
class Executor {
 public:
  struct Task {
    v1::Job job;
    std::string key;
    bool is_shared = false;  // Whether any result for the key will do, and may be stored.
    Origin origin;
    // Asked while the job waits, perhaps under a lock. If it says no, the job ends as CANCELLED.
    std::function<bool()> still_wanted;
    // Called once, on any thread, perhaps before `Submit` returns. An error here means that no
    // worker answered; a compiler's refusal is inside the result.
    absl::AnyInvocable<void(absl::StatusOr<v1::JobResult>)> done;
  };

  virtual ~Executor() = default;

  // Does not block. If the queue is full, this task or one that it displaces ends as
  // RESOURCE_EXHAUSTED.
  virtual void Submit(Task task) = 0;
  // Queues the waiting warm-up jobs of this key again, under a more urgent origin.
  virtual void Expedite(const std::string& key, const Origin& origin) = 0;
  virtual ExecutorLoad Load() const = 0;
  // Ends every unfinished and future task as UNAVAILABLE.
  virtual void Stop() = 0;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_JOBS_EXECUTOR_H_
