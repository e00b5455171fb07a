#ifndef OPKILN_SERVER_JOBS_THREAD_POOL_H_
#define OPKILN_SERVER_JOBS_THREAD_POOL_H_

#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/synchronization/mutex.h"
#include "server/jobs/fair_queue.h"

namespace opkiln {

// Runs functions in a FairQueue's order. Thread-safe. The destructor runs what is still queued.
class ThreadPool {
 public:
  // Each thread first calls `on_start`, if there is one.
  explicit ThreadPool(int threads, void (*on_start)() = nullptr);
  ~ThreadPool();

  void Post(const Origin& origin, absl::AnyInvocable<void()> work);

 private:
  // Returns null when the pool is closed and empty.
  absl::AnyInvocable<void()> Take();
  bool HasWorkOrClosed() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return closed_ || queue_.size() > 0;
  }

  absl::Mutex mutex_;
  FairQueue<absl::AnyInvocable<void()>> queue_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::jthread> threads_;  // Last, so that they are joined first.
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_JOBS_THREAD_POOL_H_
