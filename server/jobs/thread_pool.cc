#include "server/jobs/thread_pool.h"

#include <utility>

namespace opkiln {

ThreadPool::ThreadPool(int threads, void (*on_start)()) {
  for (int i = 0; i < threads; ++i) {
    threads_.emplace_back([this, on_start] {
      if (on_start != nullptr) on_start();
      while (absl::AnyInvocable<void()> work = Take()) work();
    });
  }
}

ThreadPool::~ThreadPool() {
  const absl::MutexLock lock(mutex_);
  closed_ = true;
}

void ThreadPool::Post(const Origin& origin, absl::AnyInvocable<void()> work) {
  const absl::MutexLock lock(mutex_);
  queue_.Push(origin, std::move(work));
}

absl::AnyInvocable<void()> ThreadPool::Take() {
  const absl::MutexLock lock(mutex_, absl::Condition(this, &ThreadPool::HasWorkOrClosed));
  return queue_.Pop().value_or(nullptr);
}

}  // namespace opkiln
