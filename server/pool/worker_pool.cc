#include "server/pool/worker_pool.h"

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
#include "base/file_descriptor.h"
#include "base/periodic.h"
#include "base/status_macros.h"
#include "server/jobs/task_queue.h"
#include "server/pool/supervised_worker.h"

namespace opkiln {
namespace {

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
      return task.done(Stopping());
    }
    std::optional<Task> loser =
        queue_.Push(std::move(task), options_.queue_size + options_.size - busy_);
    if (!idle_.empty()) {
      eventfd_write(idle_.back()->wake.get(), 1);
      idle_.pop_back();
    }
    lock.Release();
    if (loser) loser->done(QueueIsFull(options_.queue_size));
  }

  void Expedite(const std::string& key, const Origin& origin) override {
    const absl::MutexLock lock(mutex_);
    queue_.Expedite(key, origin);
  }

  ExecutorLoad Load() const override {
    ExecutorLoad load{.workers = options_.size, .queue_size = options_.queue_size};
    for (const Slot& slot : slots_) {
      if (const std::optional<int> pid = slot.worker.pid()) load.pids.push_back(*pid);
    }
    const absl::MutexLock lock(mutex_);
    load.busy = busy_;
    load.queued = queue_.size();
    load.queued_warm_up = queue_.SizeAt(Priority::kWarmUp);
    return load;
  }

  void Stop() override {
    std::vector<Task> unstarted;
    {
      const absl::MutexLock lock(mutex_);
      stopped_ = true;
      unstarted = queue_.TakeAll();
    }
    for (Slot& slot : slots_) {
      slot.worker.Stop();
      eventfd_write(slot.wake.get(), 1);
    }
    for (Task& task : unstarted) task.done(Stopping());
  }

 private:
  struct Slot {
    Slot(const WorkerPoolOptions& options, Metrics& metrics)
        : worker({options.program, options.worker_bytes, options.ptxas}, metrics) {}

    SupervisedWorker worker;
    // An eventfd, which unlike a condition variable can be awaited along with the worker's death.
    FileDescriptor wake{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    std::thread thread;
  };

  void DropAbandoned() {
    absl::ReleasableMutexLock lock(mutex_);
    std::vector<Task> abandoned = queue_.TakeAbandoned();
    lock.Release();
    for (Task& task : abandoned) task.done(Abandoned());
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
        if (std::optional<Task> next = queue_.Pop()) {
          ++busy_;
          return next;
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
  TaskQueue queue_ ABSL_GUARDED_BY(mutex_){metrics_};
  // The last one gets the next job: the worker that ran most recently has the warmest memory.
  std::vector<const Slot*> idle_ ABSL_GUARDED_BY(mutex_);
  int busy_ ABSL_GUARDED_BY(mutex_) = 0;
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;

  Periodic sweeper_{TaskQueue::kSweepPause, [this] { DropAbandoned(); }};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Executor>> StartWorkerPool(WorkerPoolOptions options,
                                                          Metrics& metrics) {
  auto pool = std::make_unique<WorkerPool>(std::move(options), metrics);
  OPKILN_RETURN_IF_ERROR(pool->Start());
  return pool;
}

}  // namespace opkiln
