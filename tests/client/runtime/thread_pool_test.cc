#include "client/runtime/thread_pool.h"

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <latch>
#include <utility>

namespace opkiln::runtime {
namespace {

using Body = std::function<void(int64_t, int64_t)>;

void ForRanges(ThreadPool& pool, int64_t count, Body body) {
  struct BodyWork : Work {
    void Run(int64_t begin, int64_t end) noexcept override { body(begin, end); }
    Body body;
  } work;
  work.body = std::move(body);
  pool.ParallelFor(count, work);
}

TEST(ThreadPoolTest, RunsEachPieceOnce) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (int count = 0; count < 300; ++count) {
      std::vector<int> visits(count);
      ForRanges(pool, count, [&](int64_t begin, int64_t end) {
        while (begin < end) ++visits[begin++];
      });
      ASSERT_EQ(visits, std::vector(count, 1)) << threads << " " << count;
    }
  }
}

TEST(ThreadPoolTest, CoversCountsBeyond32Bits) {
  ThreadPool pool(3);
  for (const int64_t count : {(int64_t{1} << 40) + 7, (int64_t{1} << 62) - 1}) {
    std::atomic<int64_t> covered = 0;
    ForRanges(pool, count, [&](int64_t begin, int64_t end) { covered += end - begin; });
    EXPECT_EQ(covered, count);
  }
}

// The pieces can end only if each has a thread to itself.
TEST(ThreadPoolTest, WakesThreadsThatHaveGoneToSleep) {
  ThreadPool pool(4);
  for (int round = 0; round < 50; ++round) {
    std::this_thread::sleep_for(std::chrono::microseconds(round * 20));
    std::latch all_running(4);
    ForRanges(pool, 4, [&](int64_t begin, int64_t end) {
      EXPECT_EQ(end - begin, 1);
      all_running.arrive_and_wait();
    });
  }
}

// The piece that blocks can end only if others take over the rest of its thread's share.
TEST(ThreadPoolTest, TakesOverFromAThreadThatIsHeldUp) {
  ThreadPool pool(2);
  std::latch others_done(7);
  ForRanges(pool, 8, [&](int64_t begin, int64_t end) {
    ASSERT_EQ(end - begin, 1);
    if (begin == 0) {
      others_done.wait();
    } else {
      others_done.count_down();
    }
  });
}

TEST(ThreadPoolTest, RunsANestedCallInPlace) {
  ThreadPool pool(3);
  std::atomic<int64_t> covered = 0;
  ForRanges(pool, 6, [&](int64_t begin, int64_t end) {
    ForRanges(pool, 10 * (end - begin), [&](int64_t from, int64_t to) { covered += to - from; });
  });
  EXPECT_EQ(covered, 60);
}

}  // namespace
}  // namespace opkiln::runtime
