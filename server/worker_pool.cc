#include "server/worker_pool.h"

#include <sys/eventfd.h>

#include <cerrno>
#include <deque>
#include <future>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/file_descriptor.h"
#include "base/periodic.h"
#include "base/status_macros.h"
#include "server/fair_queue.h"
#include "server/supervised_worker.h"

namespace opkiln {
namespace {

constexpr absl::Duration kSweepPause = absl::Milliseconds(100);

absl::Status Abandoned() { return absl::CancelledError("nobody waits any more"); }

class WorkerPool final : public Executor {
 public:
  WorkerPool(WorkerPoolOptions options, Metrics& metrics)
      : options_(std::move(options)), metrics_(metrics) {}

  ~WorkerPool() override {
    Stop();
    for (Slot& slot : slots_) {
      if (slot.thread.joinable()) slot.thread.join();
    }
  }

  absl::Status Start() {
    for (int i = 0; i < options_.size; ++i) {
      if (!slots_.emplace_back(options_, metrics_).wake.valid()) {
        return absl::ErrnoToStatus(errno, "eventfd");
      }
    }
    std::vector<std::future<absl::Status>> starts;
    for (Slot& slot : slots_) {
      std::promise<absl::Status> started;
      starts.push_back(started.get_future());
      slot.thread = std::thread([this, &slot, started = std::move(started)]() mutable {
        started.set_value(slot.worker.EnsureStarted());
        Serve(slot);
      });
    }
    for (std::future<absl::Status>& start : starts) OPKILN_RETURN_IF_ERROR(start.get());
    return absl::OkStatus();
  }

  void Submit(Task task) override {
    absl::ReleasableMutexLock lock(mutex_);
    if (stopped_) {
      lock.Release();
      return Refuse(task);
    }
    std::optional<Queued> loser;
    if (std::ssize(queue_) >= options_.queue_size + options_.size - busy_) {
      loser = queue_.DisplaceFor(task.origin);
      if (!loser) {
        lock.Release();
        return RefuseAsFull(task);
      }
    }
    const Origin origin = task.origin;
    queue_.Push(origin, {std::move(task)});
    if (!idle_.empty()) {
      eventfd_write(idle_.back()->wake.get(), 1);
      idle_.pop_back();
    }
    lock.Release();
    if (loser) RefuseAsFull(loser->task);
  }

  void Expedite(const std::string& key, const Origin& origin) override {
    const absl::MutexLock lock(mutex_);
    for (Queued& queued : queue_.ExtractIf([&](const Queued& other) {
           return other.task.origin.priority > origin.priority && other.task.key == key;
         })) {
      queued.task.origin = origin;
      queue_.Push(origin, std::move(queued));
    }
  }

  ExecutorLoad Load() const override {
    ExecutorLoad load{.workers = options_.size, .queue_size = options_.queue_size};
    for (const Slot& slot : slots_) {
      if (const std::optional<int> pid = slot.worker.pid()) load.pids.push_back(*pid);
    }
    const absl::MutexLock lock(mutex_);
    load.busy = busy_;
    load.queued = static_cast<int>(queue_.size());
    load.queued_warm_up = static_cast<int>(queue_.SizeAt(Priority::kWarmUp));
    return load;
  }

  void Stop() override {
    std::vector<Queued> unstarted;
    {
      const absl::MutexLock lock(mutex_);
      stopped_ = true;
      unstarted = queue_.ExtractIf([](const Queued& /*queued*/) { return true; });
    }
    for (Slot& slot : slots_) {
      slot.worker.Stop();
      eventfd_write(slot.wake.get(), 1);
    }
    for (Queued& queued : unstarted) Refuse(queued.task);
  }

 private:
  struct Queued {
    Task task;
    absl::Time since = absl::Now();
  };

  struct Slot {
    Slot(const WorkerPoolOptions& options, Metrics& metrics)
        : worker({options.program, options.worker_bytes, options.ptxas}, metrics) {}

    SupervisedWorker worker;
    // An eventfd, which unlike a condition variable can be awaited along with the worker's death.
    FileDescriptor wake{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    std::thread thread;
  };

  static void Refuse(Task& task) {
    task.done(absl::UnavailableError("the server is shutting down"));
  }

  void RefuseAsFull(Task& task) const { task.done(QueueIsFull(options_.queue_size)); }

  void DropAbandoned() {
    absl::ReleasableMutexLock lock(mutex_);
    std::vector<Queued> abandoned =
        queue_.ExtractIf([](const Queued& queued) { return !queued.task.still_wanted(); });
    lock.Release();
    for (Queued& queued : abandoned) queued.task.done(Abandoned());
  }

  void Serve(Slot& slot) {
    while (std::optional<Task> task = AwaitTask(slot)) {
      absl::StatusOr<v1::JobResult> result =
          task->still_wanted() ? slot.worker.Run(*task, options_.job_timeout) : Abandoned();
      {
        const absl::MutexLock lock(mutex_);
        --busy_;
      }
      task->done(std::move(result));
    }
  }

  // Returns nothing once the pool has stopped.
  std::optional<Task> AwaitTask(Slot& slot) {
    while (true) {
      const bool has_process = slot.worker.pid().has_value();
      {
        const absl::MutexLock lock(mutex_);
        std::erase(idle_, &slot);
        if (stopped_) return std::nullopt;
        if (std::optional<Queued> next = queue_.Pop()) {
          ++busy_;
          metrics_.CountQueueWait(next->task.origin.priority, absl::Now() - next->since);
          return std::move(next->task);
        }
        idle_.insert(has_process ? idle_.end() : idle_.begin(), &slot);
      }
      slot.worker.Idle(slot.wake.get());
      eventfd_t wakes = 0;
      eventfd_read(slot.wake.get(), &wakes);
    }
  }

  const WorkerPoolOptions options_;
  Metrics& metrics_;
  std::deque<Slot> slots_;  // Fixed once the threads run.

  mutable absl::Mutex mutex_;
  FairQueue<Queued> queue_ ABSL_GUARDED_BY(mutex_);
  // The last one gets the next job: the worker that ran most recently has the warmest memory.
  std::vector<const Slot*> idle_ ABSL_GUARDED_BY(mutex_);
  int busy_ ABSL_GUARDED_BY(mutex_) = 0;
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;

  Periodic sweeper_{kSweepPause, [this] { DropAbandoned(); }};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Executor>> StartWorkerPool(WorkerPoolOptions options,
                                                          Metrics& metrics) {
  auto pool = std::make_unique<WorkerPool>(std::move(options), metrics);
  OPKILN_RETURN_IF_ERROR(pool->Start());
  return pool;
}

}  // namespace opkiln
