#include "server/pool/worker_pool.h"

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
#include "server/jobs/task_queue.h"
#include "server/pool/supervised_worker.h"

namespace opkiln {
namespace {

class WorkerPool final : public Executor {
 public:
  WorkerPool(WorkerPoolOptions options, Metrics& metrics, const Clock& clock)
      : options_(std::move(options)),
        metrics_(metrics),
        queue_(options_.queue_size, options_.size, metrics, clock) {}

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
    queue_.Push(std::move(task));
    const absl::MutexLock lock(mutex_);
    if (idle_.empty()) return;
    eventfd_write(idle_.back()->wake.get(), 1);
    idle_.pop_back();
  }

  void Expedite(const std::string& key, const Origin& origin) override {
    queue_.Expedite(key, origin);
  }

  ExecutorLoad Load() const override {
    ExecutorLoad load{.workers = options_.size, .queue_size = options_.queue_size};
    for (const Slot& slot : slots_) {
      if (const std::optional<int> pid = slot.worker.pid()) load.pids.push_back(*pid);
      load.problem.Update(slot.worker.problem());
    }
    queue_.AddTo(load);
    return load;
  }

  void Stop() override {
    queue_.Stop();
    {
      const absl::MutexLock lock(mutex_);
      stopped_ = true;
    }
    for (Slot& slot : slots_) {
      slot.worker.Stop();
      eventfd_write(slot.wake.get(), 1);
    }
  }

 private:
  struct Slot {
    Slot(const WorkerPoolOptions& options, Metrics& metrics)
        : worker({options.program, options.fingerprint, options.worker_bytes, options.ptxas},
                 metrics) {}

    SupervisedWorker worker;
    // An eventfd, which unlike a condition variable can be awaited along with the worker's death.
    FileDescriptor wake{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    std::thread thread;
  };

  void Serve(Slot& slot) {
    while (std::optional<Task> task = AwaitTask(slot)) {
      absl::StatusOr<v1::JobResult> result =
          task->still_wanted() ? slot.worker.Run(*task, options_.job_timeout) : Abandoned();
      if (options_.has_substitute && absl::IsFailedPrecondition(result.status()))
        result = absl::UnavailableError(result.status().message());
      queue_.Release();
      task->done(std::move(result));
    }
  }

  // Returns nothing once the pool has stopped.
  std::optional<Task> AwaitTask(Slot& slot) {
    while (true) {
      const bool has_process = slot.worker.pid().has_value();
      // A slot whose worker does not start would fail jobs that the others can run.
      const bool takes_jobs = slot.worker.problem().ok() || Load().pids.empty();
      {
        const absl::MutexLock lock(mutex_);
        std::erase(idle_, &slot);
        if (stopped_) return std::nullopt;
        if (std::optional<Task> next = takes_jobs ? queue_.Pop() : std::nullopt) return next;
        idle_.insert(has_process ? idle_.end() : idle_.begin(), &slot);
      }
      slot.worker.Idle(slot.wake.get());
      eventfd_t wakes = 0;
      eventfd_read(slot.wake.get(), &wakes);
    }
  }

  const WorkerPoolOptions options_;
  Metrics& metrics_;
  TaskQueue queue_;
  std::deque<Slot> slots_;  // Fixed once the threads run.

  absl::Mutex mutex_;
  // The last one gets the next job: the worker that ran most recently has the warmest memory.
  std::vector<const Slot*> idle_ ABSL_GUARDED_BY(mutex_);
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Executor>> StartWorkerPool(WorkerPoolOptions options,
                                                          Metrics& metrics, const Clock& clock) {
  auto pool = std::make_unique<WorkerPool>(std::move(options), metrics, clock);
  OPKILN_RETURN_IF_ERROR(pool->Start());
  return pool;
}

}  // namespace opkiln
