#ifndef OPKILN_SERVER_CLUSTER_CLUSTER_EXECUTOR_H_
#define OPKILN_SERVER_CLUSTER_CLUSTER_EXECUTOR_H_

#include <memory>
#include <random>
#include <string>
#include <thread>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "server/cluster/result_reader.h"
#include "server/jobs/executor.h"
#include "server/jobs/task_queue.h"
#include "server/telemetry/metrics.h"

namespace opkiln::cluster {

// Runs jobs on the cluster's workers, or on local ones while it has none or Valkey is unreachable.
//
// Valkey's streams cannot be fair to clients, so jobs wait in a TaskQueue, and only enough to keep
// the workers busy are in flight. Each of those is queued again every second, in case it was lost.
class ClusterExecutor final : public Executor {
 public:
  // `store` and `metrics` must outlive this.
  ClusterExecutor(const QueueOptions& options, const std::string& fingerprint,
                  std::unique_ptr<Executor> local, Store& store, Metrics& metrics,
                  const Clock& clock);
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
    absl::Time due;  // When to queue it again.
  };

  void Wake();
  void Run();
  void DropAbandoned();
  void TakeWaitingTasks() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Enqueue(const v1::QueuedJob& job, Priority priority);
  bool Deliver(const v1::QueuedResult& queued, bool is_from_lease);
  void RunLocally(const std::string& name, std::string_view reason);

  const std::string secret_;
  const Clock& clock_;
  Queue queue_;  // For `thread_` alone.
  const ExecutorLoad local_size_;
  TaskQueue waiting_;

  mutable absl::Mutex mutex_;
  absl::flat_hash_map<std::string, InFlight> in_flight_ ABSL_GUARDED_BY(mutex_);  // By name.
  std::mt19937_64 numbers_ ABSL_GUARDED_BY(mutex_){std::random_device()()};
  bool is_woken_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_stopped_ ABSL_GUARDED_BY(mutex_) = false;

  // These have threads, which use the above.
  const std::unique_ptr<Executor> local_;
  ResultReader results_;
  std::jthread thread_;
};

}  // namespace opkiln::cluster

#endif  // OPKILN_SERVER_CLUSTER_CLUSTER_EXECUTOR_H_
