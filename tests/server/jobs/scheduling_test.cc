// Who gets a worker, and who is refused, on a real server with one worker.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <future>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/server/calls.h"
#include "tests/server/workers.h"
#include "tests/support/test_server.h"

namespace opkiln {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// The worker is stuck on graph 0, so later jobs wait.
class SchedulingTest : public testing::Test {
 protected:
  SchedulingTest() {
    EXPECT_TRUE(first_.Compile(NumberedGraph(kCached)).ok());
    worker_ = PauseWorker(first_);
    running_ = first_.StartCompile(RequestFor(NumberedGraph(0)));
    EXPECT_TRUE(AwaitBusyWorker(first_));
  }

  bool AwaitQueued(size_t count) {
    return Eventually([&] { return first_.Status().workers().queued_jobs() == count; });
  }

  void Enqueue(const Calls& client, int n, v1::Priority priority = v1::PRIORITY_WAITING) {
    v1::CompileRequest request = RequestFor(NumberedGraph(n));
    request.set_priority(priority);
    replies_[n] = client.StartCompile(request);
    EXPECT_TRUE(AwaitQueued(std::min(replies_.size(), kQueueSize)));
  }

  std::vector<int> OrderOfCompiles() {
    kill(worker_, SIGCONT);
    std::map<size_t, int> by_place_in_log;
    for (auto& [n, reply] : replies_) {
      const std::string key = reply.get().value().key();
      by_place_in_log[server_.Log().find(key)] = n;
    }
    std::vector<int> order;
    for (const auto& [place, n] : by_place_in_log) order.push_back(n);
    return order;
  }

  static constexpr int kCached = 99;
  static constexpr size_t kQueueSize = 4;

  TestServer server_{{"--queue-size", std::to_string(kQueueSize), "--verbose"}};
  const Calls first_{server_.address()};
  const Calls second_{server_.address()};
  int worker_ = 0;
  std::future<Calls::Compiled> running_;
  std::map<int, std::future<Calls::Compiled>> replies_;
};

TEST_F(SchedulingTest, AWaitingJobGoesBeforeWarmUp) {
  Enqueue(first_, 1, v1::PRIORITY_WARM_UP);
  Enqueue(first_, 2, v1::PRIORITY_WARM_UP);
  Enqueue(first_, 3);
  EXPECT_THAT(OrderOfCompiles(), ElementsAre(3, 1, 2));
}

TEST_F(SchedulingTest, WarmUpThatSomeoneComesToWaitForMovesAhead) {
  Enqueue(first_, 1, v1::PRIORITY_WARM_UP);
  Enqueue(first_, 2, v1::PRIORITY_WARM_UP);
  auto waiter = second_.StartCompile(RequestFor(NumberedGraph(2)));
  ASSERT_TRUE(Eventually([&] { return first_.Status().workers().queued_warm_up_jobs() == 1; }));
  EXPECT_THAT(OrderOfCompiles(), ElementsAre(2, 1));
  EXPECT_TRUE(waiter.get().value().merged());
}

TEST_F(SchedulingTest, ClientsTakeTurns) {
  for (const int n : {1, 2, 3}) Enqueue(first_, n);
  Enqueue(second_, 4);
  EXPECT_THAT(OrderOfCompiles(), ElementsAre(1, 4, 2, 3));
}

TEST_F(SchedulingTest, AFullQueueRefusesOnlyNewJobs) {
  for (const int n : {1, 2, 3, 4}) Enqueue(first_, n);
  auto merged = first_.StartCompile(RequestFor(NumberedGraph(4)));
  EXPECT_TRUE(absl::IsResourceExhausted(first_.Compile(NumberedGraph(5)).status()));
  EXPECT_TRUE(first_.Compile(NumberedGraph(kCached)).value().cache_hit());
  EXPECT_THAT(OrderOfCompiles(), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(merged.get().status(), absl::OkStatus());
  EXPECT_EQ(first_.Compile(NumberedGraph(5)).status(), absl::OkStatus());
}

TEST_F(SchedulingTest, OneClientCannotKeepOthersOutOfTheQueue) {
  for (const int n : {1, 2, 3, 4}) Enqueue(first_, n);
  Enqueue(second_, 5);
  EXPECT_TRUE(absl::IsResourceExhausted(replies_.extract(4).mapped().get().status()));
  EXPECT_THAT(OrderOfCompiles(), ElementsAre(1, 5, 2, 3));
}

TEST_F(SchedulingTest, LeavingFreesThePlaceUnlessAnotherWaits) {
  Enqueue(first_, 1);
  auto shared = second_.StartCompile(RequestFor(NumberedGraph(1)), absl::Seconds(1));
  auto alone = second_.StartCompile(RequestFor(NumberedGraph(2)), absl::Seconds(1));
  EXPECT_TRUE(absl::IsDeadlineExceeded(shared.get().status()));
  EXPECT_TRUE(absl::IsDeadlineExceeded(alone.get().status()));
  EXPECT_TRUE(AwaitQueued(1));
  EXPECT_THAT(OrderOfCompiles(), ElementsAre(1));
  EXPECT_EQ(server_.Metric("opkiln_compiles_total"), 3);
}

TEST(WorkerMemoryTest, AGraphThatPassesTheCapIsRefusedForAWhile) {
  const TestServer server({"--worker-memory", "48MiB"});
  ASSERT_TRUE(server.ready()) << server.Log();
  const Calls calls(server.address());
  std::string large = "input v0: f32[64, 64]\n";
  for (int i = 0; i < 4000; ++i) absl::StrAppend(&large, "output v", i + 1, " = gelu(v", i, ")\n");

  EXPECT_THAT(calls.Compile(large).status().message(), HasSubstr("--worker-memory"));
  EXPECT_THAT(calls.Compile(large).status().message(), HasSubstr("it is refused for"));
  EXPECT_EQ(server.Metric(R"(opkiln_worker_restarts_total{reason="crash"})"), 2);
  EXPECT_EQ(calls.Compile(NumberedGraph(0)).status(), absl::OkStatus());
}

TEST(ReadinessTest, FollowsTheWorkers) {
  const ScratchDirectory folder;
  const std::filesystem::path program = std::filesystem::path(folder.path()) / "worker";
  const std::filesystem::path real = std::filesystem::absolute("tests/server/fake_worker");
  std::filesystem::create_symlink(real, program);
  const TestServer server({"--worker-program", program});
  const Calls calls(server.address());
  const auto is_serving = [&] {
    return calls.Raw("/grpc.health.v1.Health/Check", "").value() == "\x08\x01";
  };
  EXPECT_TRUE(is_serving());

  std::filesystem::remove(program);
  kill(static_cast<int>(calls.Status().workers().pids(0)), SIGKILL);
  EXPECT_TRUE(Eventually([&] { return !is_serving(); }));
  std::filesystem::create_symlink(real, program);
  EXPECT_TRUE(Eventually(is_serving));
}

}  // namespace
}  // namespace opkiln
