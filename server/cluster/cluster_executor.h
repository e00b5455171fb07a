#ifndef OPKILN_SERVER_CLUSTER_CLUSTER_EXECUTOR_H_
#define OPKILN_SERVER_CLUSTER_CLUSTER_EXECUTOR_H_

#include <memory>
#include <optional>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "server/cluster/result_reader.h"
#include "server/jobs/executor.h"
#include "server/jobs/task_queue.h"
#include "server/telemetry/metrics.h"

namespace opkiln::cluster {

// Gets jobs to the cluster's workers, or to local ones while there are none or the queue is away.
//
// Jobs wait here in a TaskQueue, and only enough to keep the workers busy are in the streams, which
// know no clients. Each of those is job_in_flight again every second, which is what notices a lost
// job.
class ClusterExecutor final : public Executor {
 public:
  // `store` and `metrics` must outlive this.
  ClusterExecutor(const QueueOptions& options, const std::string& fingerprint,
                  std::unique_ptr<Executor> local, Store& store, Metrics& metrics);
  ~ClusterExecutor() override { Stop(); }

  void Submit(Task task) override;
  void Expedite(const std::string& key, const Origin& origin) override;
  ExecutorLoad Load() const override;
  void Stop() override;

  // Stores the results that the stream has from that time on.
  void ReadResultsFrom(absl::Time start) { results_.ReadResultsFrom(start); }

 private:
  struct InFlight {
    Task task;
    uint64_t number = 0;
    absl::Time due;  // To be job_in_flight again.
  };

  void Run();
  // Returns nothing once stopped.
  std::optional<v1::QueuedJob> AwaitWork(Priority& priority);
  bool HasRoomInFlight() const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  void Promote(std::vector<Task>& abandoned) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Enqueue(const v1::QueuedJob& job, Priority priority);
  bool Deliver(const v1::QueuedResult& queued, bool is_from_lease);
  void RunLocally(const std::string& name, std::string_view reason);

  const std::string secret_;
  Queue queue_;  // For `thread_` alone.

  mutable absl::Mutex mutex_;
  TaskQueue waiting_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, InFlight> in_flight_ ABSL_GUARDED_BY(mutex_);  // By name.
  std::mt19937_64 numbers_ ABSL_GUARDED_BY(mutex_){std::random_device()()};
  absl::Time swept_at_ ABSL_GUARDED_BY(mutex_);
  bool is_woken_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_stopped_ ABSL_GUARDED_BY(mutex_) = false;

  // These have threads, which use the above.
  const std::unique_ptr<Executor> local_;
  const ExecutorLoad local_size_;
  ResultReader results_;
  std::jthread thread_;
};

}  // namespace opkiln::cluster

#endif  // OPKILN_SERVER_CLUSTER_CLUSTER_EXECUTOR_H_
