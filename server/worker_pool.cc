#include "server/worker_pool.h"

#include <sys/eventfd.h>

#include <cerrno>
#include <deque>
#include <future>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "base/file_descriptor.h"
#include "base/status_macros.h"
#include "server/supervised_worker.h"

namespace opkiln {
namespace {

class WorkerPool final : public Executor {
 public:
  explicit WorkerPool(WorkerPoolOptions options) : options_(std::move(options)) {}

  ~WorkerPool() override {
    Stop();
    for (Slot& slot : slots_) {
      if (slot.thread.joinable()) slot.thread.join();
    }
  }

  absl::Status Start(Metrics& metrics) {
    for (int i = 0; i < options_.size; ++i) {
      if (!slots_.emplace_back(options_.program, metrics).wake.valid()) {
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
      Refuse(task);
      return;
    }
    queue_.push_back(std::move(task));
    if (idle_.empty()) return;
    const Slot& slot = *idle_.back();
    idle_.pop_back();
    lock.Release();
    eventfd_write(slot.wake.get(), 1);
  }

  ExecutorLoad Load() const override {
    ExecutorLoad load{.workers = options_.size};
    for (const Slot& slot : slots_) {
      if (const std::optional<int> pid = slot.worker.pid()) load.pids.push_back(*pid);
    }
    const absl::MutexLock lock(mutex_);
    load.busy = busy_;
    load.queued = static_cast<int>(queue_.size());
    return load;
  }

  void Stop() override {
    std::deque<Task> unstarted;
    {
      const absl::MutexLock lock(mutex_);
      stopped_ = true;
      unstarted.swap(queue_);
    }
    for (Slot& slot : slots_) {
      slot.worker.Stop();
      eventfd_write(slot.wake.get(), 1);
    }
    for (Task& task : unstarted) Refuse(task);
  }

 private:
  struct Slot {
    Slot(const std::filesystem::path& program, Metrics& metrics) : worker(program, metrics) {}

    SupervisedWorker worker;
    // An eventfd, which unlike a condition variable can be awaited along with the worker's death.
    FileDescriptor wake{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    std::thread thread;
  };

  static void Refuse(Task& task) {
    task.done(absl::UnavailableError("the server is shutting down"));
  }

  void Serve(Slot& slot) {
    while (std::optional<Task> task = AwaitTask(slot)) {
      absl::StatusOr<v1::JobResult> result = task->still_wanted()
                                                 ? slot.worker.Run(task->job, options_.job_timeout)
                                                 : absl::CancelledError("nobody waits any more");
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
        if (!queue_.empty()) {
          Task task = std::move(queue_.front());
          queue_.pop_front();
          ++busy_;
          return task;
        }
        idle_.insert(has_process ? idle_.end() : idle_.begin(), &slot);
      }
      slot.worker.Idle(slot.wake.get());
      eventfd_t wakes = 0;
      eventfd_read(slot.wake.get(), &wakes);
    }
  }

  const WorkerPoolOptions options_;
  std::deque<Slot> slots_;  // Fixed once the threads run.

  mutable absl::Mutex mutex_;
  std::deque<Task> queue_ ABSL_GUARDED_BY(mutex_);
  // The last one gets the next job: the worker that ran most recently has the warmest memory.
  std::vector<const Slot*> idle_ ABSL_GUARDED_BY(mutex_);
  int busy_ ABSL_GUARDED_BY(mutex_) = 0;
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Executor>> StartWorkerPool(WorkerPoolOptions options,
                                                          Metrics& metrics) {
  auto pool = std::make_unique<WorkerPool>(std::move(options));
  OPKILN_RETURN_IF_ERROR(pool->Start(metrics));
  return pool;
}

}  // namespace opkiln
