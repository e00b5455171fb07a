#ifndef OPKILN_SERVER_JOBS_TASK_QUEUE_H_
#define OPKILN_SERVER_JOBS_TASK_QUEUE_H_

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "base/clock.h"
#include "base/periodic.h"
#include "server/jobs/executor.h"
#include "server/jobs/fair_queue.h"
#include "server/telemetry/metrics.h"

namespace opkiln {

// Where tasks wait for the pool's or the cluster's workers, in a FairQueue's order. It ends every
// task that leaves without running: refused, displaced, abandoned or stopped. Thread-safe. `Push`
// and `Stop` run the callbacks of tasks, so call them with no lock held.
class TaskQueue {
 public:
  using Task = Executor::Task;

  // How often it looks for tasks that nobody waits for.
  static constexpr absl::Duration kSweepInterval = absl::Milliseconds(100);

  // It has `size + workers` places. A task holds one from `Push` until `Release`.
  TaskQueue(int size, int workers, Metrics& metrics, const Clock& clock);

  // As Executor::Submit and Executor::Expedite.
  void Push(Task task);
  void Expedite(const std::string& key, const Origin& origin);

  // Of the task that `Pop` would give.
  std::optional<Priority> NextPriority() const;
  // Does not block. Call `Release` once for each task that it gives.
  std::optional<Task> Pop();
  void Release();

  // Adds the waiting tasks to `queued`, and the unreleased ones to `busy`.
  void AddTo(ExecutorLoad& load) const;
  // Ends the waiting and all future tasks as UNAVAILABLE.
  void Stop();

 private:
  struct Queued {
    Task task;
    absl::Time since;
  };

  void EndIf(absl::FunctionRef<bool(const Queued&)> matches, const absl::Status& reason);

  const int size_;
  const int places_;
  Metrics& metrics_;
  const Clock& clock_;

  mutable absl::Mutex mutex_;
  FairQueue<Queued> waiting_ ABSL_GUARDED_BY(mutex_);
  int running_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_stopped_ ABSL_GUARDED_BY(mutex_) = false;
  Periodic sweeper_;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_JOBS_TASK_QUEUE_H_
