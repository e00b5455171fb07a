#include "server/jobs/task_queue.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace opkiln {

TaskQueue::TaskQueue(int size, int workers, Metrics& metrics, const Clock& clock)
    : size_(size),
      places_(std::max(size + workers, 1)),
      metrics_(metrics),
      clock_(clock),
      sweeper_(clock, kSweepInterval, [this] {
        EndIf([](const Queued& queued) { return !queued.task.still_wanted(); }, Abandoned());
      }) {}

void TaskQueue::Push(Task task) {
  absl::ReleasableMutexLock lock(mutex_);
  if (is_stopped_) {
    lock.Release();
    return task.done(Stopping());
  }
  const Origin origin = task.origin;
  const bool is_full = static_cast<int>(waiting_.size()) + running_ >= places_;
  std::optional<Queued> displaced = is_full ? waiting_.DisplaceFor(origin) : std::nullopt;
  std::optional<Task> refused;
  if (is_full && !displaced) {
    refused = std::move(task);
  } else {
    waiting_.Push(origin, {std::move(task), clock_.Now()});
    if (displaced) refused = std::move(displaced->task);
  }
  lock.Release();
  if (!refused) return;
  refused->done(absl::ResourceExhaustedError(
      absl::StrCat("the server's queue of ", size_, " jobs is full; try again later")));
}

void TaskQueue::Expedite(const std::string& key, const Origin& origin) {
  const auto is_less_urgent = [&](const Queued& queued) {
    return queued.task.origin.priority > origin.priority && queued.task.key == key;
  };
  const absl::MutexLock lock(mutex_);
  for (Queued& queued : waiting_.ExtractIf(is_less_urgent)) {
    queued.task.origin = origin;
    waiting_.Push(origin, std::move(queued));
  }
}

std::optional<Priority> TaskQueue::NextPriority() const {
  const absl::MutexLock lock(mutex_);
  if (waiting_.size() == 0) return std::nullopt;
  return waiting_.SizeAt(Priority::kWaiting) > 0 ? Priority::kWaiting : Priority::kWarmUp;
}

std::optional<Executor::Task> TaskQueue::Pop() {
  const absl::MutexLock lock(mutex_);
  std::optional<Queued> next = waiting_.Pop();
  if (!next) return std::nullopt;
  ++running_;
  const bool is_warm_up = next->task.origin.priority == Priority::kWarmUp;
  metrics_.CountQueueWait(is_warm_up, clock_.Now() - next->since);
  return std::move(next->task);
}

void TaskQueue::Release() {
  const absl::MutexLock lock(mutex_);
  --running_;
}

void TaskQueue::AddTo(ExecutorLoad& load) const {
  const absl::MutexLock lock(mutex_);
  load.busy += running_;
  load.queued += static_cast<int>(waiting_.size());
  load.queued_warm_up += static_cast<int>(waiting_.SizeAt(Priority::kWarmUp));
}

void TaskQueue::Stop() {
  {
    const absl::MutexLock lock(mutex_);
    is_stopped_ = true;
  }
  EndIf([](const Queued& /*queued*/) { return true; }, Stopping());
}

void TaskQueue::EndIf(absl::FunctionRef<bool(const Queued&)> matches, const absl::Status& reason) {
  absl::ReleasableMutexLock lock(mutex_);
  std::vector<Queued> ended = waiting_.ExtractIf(matches);
  lock.Release();
  for (Queued& queued : ended) queued.task.done(reason);
}

}  // namespace opkiln
