#ifndef OPKILN_CLIENT_RUNTIME_THREAD_POOL_H_
#define OPKILN_CLIENT_RUNTIME_THREAD_POOL_H_

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "client/runtime/task_runner.h"

namespace opkiln::runtime {

// The number of UsableCores, or $OMP_NUM_THREADS if that is fewer.
int DefaultThreadCount();

// A TaskRunner for programs that have no pool of their own.
//
// Each thread starts on a contiguous share of the work, the same one every time so that its data is
// still in that core's cache, and then takes from the far end of the others' shares. A call never
// waits for a thread that has not begun. Idle threads spin briefly and then sleep.
//
// Thread-safe. A call that finds the pool busy does all its work on the calling thread.
class ThreadPool final : public TaskRunner {
 public:
  // `threads` counts the caller, so one fewer are started, or as many as the system allows.
  explicit ThreadPool(int threads = DefaultThreadCount());
  ~ThreadPool() override;

  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int threads() const override { return static_cast<int>(workers_.size()) + 1; }

  void ParallelFor(int64_t count, Work& work) override;

 private:
  // Two cache lines, since x86 cores fetch them in pairs.
  static constexpr int kNoSharing = 128;

  struct alignas(uint64_t) Range {
    uint32_t begin;
    uint32_t end;

    bool empty() const { return begin == end; }
  };

  struct alignas(kNoSharing) Share {
    // Claims some of the range, from the front for its owner and from the back for others.
    Range Claim(bool as_owner);
    void Wake();

    std::atomic<Range> unclaimed{Range{0, 0}};
    std::atomic<uint32_t> asleep = 0;
  };

  // Read only by a thread that holds a claim, which keeps the job from ending.
  struct Job {
    Work* work = nullptr;
    int64_t count = 0;
    int64_t pieces_per_unit = 1;  // Above 1 only if `count` does not fit a Range.
  };

  void Serve(int self);
  void Participate(int self);

  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  std::atomic<bool> stopping_ = false;

  alignas(kNoSharing) std::atomic<bool> busy_ = false;
  std::atomic<int> shares_in_use_ = 0;
  std::atomic<uint32_t> unfinished_units_ = 0;
  Job job_;
};

}  // namespace opkiln::runtime

#endif  // OPKILN_CLIENT_RUNTIME_THREAD_POOL_H_
