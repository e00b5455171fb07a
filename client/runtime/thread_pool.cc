#include "client/runtime/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <system_error>

#include "client/runtime/cores.h"

namespace opkiln::runtime {
namespace {

// Waking a sleeping thread takes longer than many kernels do, so a thread stays awake across the
// gap between one launch and the next.
constexpr std::chrono::microseconds kSpinTime(200);

// A claim takes this fraction of what is left: long ranges at first for locality, and short ones
// at the end for balance.
constexpr uint32_t kClaimDivisor = 4;

constexpr int64_t kMaxUnits = int64_t{1} << 30;

void Pause() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // YIELD does nothing on a core without hardware threads.
#endif
}

// Whether `ready` came true within the spin time.
bool SpinUntil(const auto& ready) {
  if (ready()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 64; ++i) {
      Pause();
      if (ready()) return true;
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

int DefaultThreadCount() {
  const CoreMask mask = UsableCores();
  const int cores = std::max(CPU_COUNT_S(sizeof mask, mask.data()), 1);
  // OpenMP reads a list, whose first number is for the outermost level.
  const char* const setting = std::getenv("OMP_NUM_THREADS");
  const int64_t bound = setting == nullptr ? 0 : std::strtoll(setting, nullptr, 10);
  return bound > 0 && bound < cores ? static_cast<int>(bound) : cores;
}

ThreadPool::Range ThreadPool::Share::Claim(bool as_owner) {
  Range all = unclaimed.load();
  while (!all.empty()) {
    const uint32_t size = std::max(1U, (all.end - all.begin) / kClaimDivisor);
    const uint32_t cut = as_owner ? all.begin + size : all.end - size;
    const Range front{all.begin, cut};
    const Range back{cut, all.end};
    if (unclaimed.compare_exchange_weak(all, as_owner ? back : front)) {
      return as_owner ? front : back;
    }
  }
  return {};
}

void ThreadPool::Share::Wake() {
  if (asleep.load() != 0 && asleep.exchange(0) != 0) asleep.notify_one();
}

ThreadPool::ThreadPool(int threads) : shares_(std::max(1, threads)) {
  const CoreMask cores = UsableCores();
  for (int self = 1; self < threads; ++self) {
    try {
      workers_.emplace_back([this, self, cores] {
        sched_setaffinity(0, sizeof cores, cores.data());
        Serve(self);
      });
    } catch (const std::system_error&) {
      return;  // The process has reached a limit.
    }
  }
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  for (Share& share : shares_) share.Wake();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::ParallelFor(int64_t count, Work& work) {
  if (count <= 0) return;
  if (count == 1 || workers_.empty() || busy_.exchange(true, std::memory_order_acquire)) {
    work.Run(0, count);
    return;
  }
  job_ = {.work = &work, .count = count, .pieces_per_unit = (count - 1) / kMaxUnits + 1};
  const int64_t units = (count - 1) / job_.pieces_per_unit + 1;
  const int in_use = static_cast<int>(std::min<int64_t>(threads(), units));
  shares_in_use_.store(in_use, std::memory_order_relaxed);
  unfinished_units_.store(units, std::memory_order_relaxed);
  for (int i = in_use - 1; i >= 0; --i) {
    shares_[i].unclaimed = Range{static_cast<uint32_t>(units * i / in_use),
                                 static_cast<uint32_t>(units * (i + 1) / in_use)};
    shares_[i].Wake();
  }

  Participate(0);
  if (!SpinUntil([&] { return unfinished_units_ == 0; })) {
    while (const uint32_t unfinished = unfinished_units_) unfinished_units_.wait(unfinished);
  }
  busy_.store(false, std::memory_order_release);
}

void ThreadPool::Serve(int self) {
  Share& share = shares_[self];
  const auto called = [&] { return !share.unclaimed.load().empty() || stopping_; };
  while (!stopping_) {
    if (!SpinUntil(called)) {
      // Announce, then look again. A caller does the reverse, so one of the two sees the other.
      share.asleep = 1;
      if (!called()) share.asleep.wait(1);
      share.asleep = 0;
    }
    Participate(self);
  }
}

void ThreadPool::Participate(int self) {
  uint32_t finished = 0;
  const auto drain = [&](int owner) {
    for (Range range{}; !(range = shares_[owner].Claim(owner == self)).empty();) {
      const int64_t begin = range.begin * job_.pieces_per_unit;
      const int64_t size = (range.end - range.begin) * job_.pieces_per_unit;
      job_.work->Run(begin, begin + std::min(size, job_.count - begin));
      finished += range.end - range.begin;
    }
  };
  drain(self);
  const int in_use = shares_in_use_.load(std::memory_order_relaxed);
  for (int i = 1; i < in_use; ++i) drain((self + i) % in_use);
  if (finished > 0 && unfinished_units_.fetch_sub(finished) == finished) {
    unfinished_units_.notify_one();
  }
}

}  // namespace opkiln::runtime
