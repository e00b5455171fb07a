// How a kernel borrows its caller's threads.

#ifndef OPKILN_CLIENT_RUNTIME_TASK_RUNNER_H_
#define OPKILN_CLIENT_RUNTIME_TASK_RUNNER_H_

#include <cstdint>
#include <thread>

namespace opkiln::runtime {

// Numbered, independent pieces of work. Each is worth a hand-over to another thread.
class Work {
 public:
  virtual ~Work() = default;

  // Does pieces [begin, end). Any number of threads may call it at once.
  virtual void Run(int64_t begin, int64_t end) noexcept = 0;
};

// Implement this to run kernels on a pool that the program already has.
class TaskRunner {
 public:
  virtual ~TaskRunner() = default;

  // Calls `work.Run` on ranges that cover [0, count) exactly once, on any threads and in any order.
  // Returns when all have ended and their writes are visible to the caller.
  virtual void ParallelFor(int64_t count, Work& work) = 0;

  // How many threads that uses. A matrix product is cut into as many pieces. No result depends on
  // it.
  virtual int threads() const {
    static const auto kCores = static_cast<int>(std::thread::hardware_concurrency());
    return kCores;
  }
};

}  // namespace opkiln::runtime

#endif  // OPKILN_CLIENT_RUNTIME_TASK_RUNNER_H_
