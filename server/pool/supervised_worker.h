#ifndef OPKILN_SERVER_POOL_SUPERVISED_WORKER_H_
#define OPKILN_SERVER_POOL_SUPERVISED_WORKER_H_

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "server/jobs/executor.h"
#include "server/pool/worker_process.h"
#include "server/telemetry/metrics.h"

namespace opkiln {

// One slot of a pool: a worker process, and its successors when it crashes or hangs. One thread
// drives it; only `Stop`, `pid` and `problem` may be called from others.
class SupervisedWorker {
 public:
  SupervisedWorker(WorkerCommand command, Metrics& metrics)
      : command_(std::move(command)), metrics_(metrics) {}

  // Starts a process unless there is one, and waits until it is ready. Fails as UNAVAILABLE, or as
  // FAILED_PRECONDITION if the program is of another build.
  absl::Status EnsureStarted();

  // Tries the job on at most two processes, each for at most `timeout`.
  absl::StatusOr<v1::JobResult> Run(const Executor::Task& task, absl::Duration timeout);

  // Blocks until `wake_fd` is readable, or a process that died has been replaced.
  void Idle(int wake_fd);

  // Kills the process for good: what runs and what follows fails as UNAVAILABLE.
  void Stop();

  // Nothing unless a process is ready or busy.
  std::optional<int> pid() const;
  // Why the last start failed, if it did.
  absl::Status problem() const;

 private:
  absl::Status Start();
  absl::StatusOr<v1::JobResult> Exchange(const std::string& job, absl::Time deadline);
  // Gets rid of a process that failed as `failure` says, and returns the error for its job.
  absl::Status Retire(const absl::Status& failure, std::string_view request_id);
  std::string Reap();
  bool stopped() const;

  const WorkerCommand command_;
  Metrics& metrics_;
  absl::Time started_at_;

  mutable absl::Mutex mutex_;
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_ready_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status problem_ ABSL_GUARDED_BY(mutex_);
  // Only the driving thread sets it, under the mutex, so that thread may read it without.
  std::unique_ptr<WorkerProcess> process_;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_POOL_SUPERVISED_WORKER_H_
