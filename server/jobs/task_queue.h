// Where an executor's tasks wait, and the ways in which they leave without running.

#ifndef OPKILN_SERVER_JOBS_TASK_QUEUE_H_
#define OPKILN_SERVER_JOBS_TASK_QUEUE_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "server/jobs/executor.h"
#include "server/jobs/fair_queue.h"
#include "server/telemetry/metrics.h"

namespace opkiln {

// Not thread-safe. It ends no task itself, since that must happen outside its owner's lock.
class TaskQueue {
 public:
  using Task = Executor::Task;

  // Between calls of `TakeAbandoned`.
  static constexpr absl::Duration kSweepPause = absl::Milliseconds(100);

  explicit TaskQueue(Metrics& metrics) : metrics_(metrics) {}

  int size() const { return static_cast<int>(queue_.size()); }
  int SizeAt(Priority priority) const { return static_cast<int>(queue_.SizeAt(priority)); }

  // If `room` tasks wait already, returns this one or one with less claim to a place.
  std::optional<Task> Push(Task task, int room) {
    std::optional<Task> loser;
    if (size() >= room) {
      std::optional<Queued> displaced = queue_.DisplaceFor(task.origin);
      if (!displaced) return task;
      loser = std::move(displaced->task);
    }
    const Origin origin = task.origin;
    queue_.Push(origin, {std::move(task)});
    return loser;
  }

  std::optional<Task> Pop() {
    std::optional<Queued> next = queue_.Pop();
    if (!next) return std::nullopt;
    metrics_.CountQueueWait(next->task.origin.priority == Priority::kWarmUp,
                            absl::Now() - next->since);
    return std::move(next->task);
  }

  // As Executor::Expedite.
  void Expedite(const std::string& key, const Origin& origin) {
    for (Queued& queued : queue_.ExtractIf([&](const Queued& other) {
           return other.task.origin.priority > origin.priority && other.task.key == key;
         })) {
      queued.task.origin = origin;
      queue_.Push(origin, std::move(queued));
    }
  }

  std::vector<Task> TakeAbandoned() {
    return TakeIf([](const Queued& queued) { return !queued.task.still_wanted(); });
  }

  std::vector<Task> TakeAll() {
    return TakeIf([](const Queued& /*queued*/) { return true; });
  }

 private:
  struct Queued {
    Task task;
    absl::Time since = absl::Now();
  };

  std::vector<Task> TakeIf(absl::FunctionRef<bool(const Queued&)> matches) {
    std::vector<Task> tasks;
    for (Queued& queued : queue_.ExtractIf(matches)) tasks.push_back(std::move(queued.task));
    return tasks;
  }

  Metrics& metrics_;
  FairQueue<Queued> queue_;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_JOBS_TASK_QUEUE_H_
