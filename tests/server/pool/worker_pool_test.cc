#include "server/pool/worker_pool.h"

#include <gtest/gtest.h>

#include <csignal>
#include <future>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "server/worker/fingerprint.h"
#include "tests/support/eventually.h"
#include "tests/support/fake_clock.h"
#include "tests/support/scratch_directory.h"

namespace opkiln {
namespace {

using Outcome = absl::StatusOr<v1::JobResult>;

constexpr const char* kFakeWorker = "tests/server/fake_worker";

class WorkerPoolTest : public testing::Test {
 protected:
  void Start(int size, absl::Duration timeout = kTestPatience, const char* program = kFakeWorker) {
    pool_ = StartWorkerPool({program, std::string(CompilerFingerprint()), size, timeout}, metrics_,
                            clock_)
                .value();
  }

  std::future<Outcome> Submit(const std::string& command, bool wanted = true) {
    std::promise<Outcome> promise;
    std::future<Outcome> future = promise.get_future();
    v1::Job job;
    job.set_graph(command);
    pool_->Submit(
        {.job = job,
         .still_wanted = [wanted] { return wanted; },
         .done = [promise = std::move(promise)](
                     Outcome outcome) mutable { promise.set_value(std::move(outcome)); }});
    return future;
  }

  std::string Artifact(const std::string& command) {
    return Submit(command).get().value().artifact();
  }

  ScratchDirectory scratch_;
  Metrics metrics_;
  FakeClock clock_;
  std::unique_ptr<Executor> pool_;
};

TEST_F(WorkerPoolTest, AnswersEveryJobWithTheSameProcesses) {
  Start(3);
  const std::vector<int> pids = pool_->Load().pids;
  ASSERT_EQ(pids.size(), 3);
  std::vector<std::future<Outcome>> outcomes;
  outcomes.reserve(300);
  for (int i = 0; i < 300; ++i) outcomes.push_back(Submit(std::to_string(i)));
  for (int i = 0; i < 300; ++i) EXPECT_EQ(outcomes[i].get().value().artifact(), std::to_string(i));
  EXPECT_EQ(pool_->Load().pids, pids);
  EXPECT_EQ(pool_->Load().busy, 0);
}

TEST_F(WorkerPoolTest, CarriesMessagesLargerThanASocketBuffer) {
  Start(1);
  const std::string large(5 << 20, 'x');
  EXPECT_TRUE(Artifact(large) == large);
}

TEST_F(WorkerPoolTest, ACrashCostsOneRetry) {
  Start(1);
  const std::string command = "crash-once " + (scratch_.path() / "crashed").string();
  EXPECT_EQ(Artifact(command), command);
  EXPECT_EQ(metrics_.worker_restarts(), 1);
}

TEST_F(WorkerPoolTest, GivesUpOnAJobAfterTwoCrashes) {
  Start(1);
  const absl::Status status = Submit("crash").get().status();
  EXPECT_TRUE(absl::IsInternal(status));
  EXPECT_TRUE(absl::StrContains(status.message(), "signal 15")) << status;
  EXPECT_EQ(metrics_.worker_restarts(), 2);
  EXPECT_EQ(Artifact("next"), "next");
}

TEST_F(WorkerPoolTest, TreatsAMalformedReplyAsACrash) {
  Start(1);
  EXPECT_TRUE(absl::IsInternal(Submit("garbage").get().status()));
  EXPECT_EQ(Artifact("next"), "next");
}

TEST_F(WorkerPoolTest, GivesUpOnAJobAfterTwoHangs) {
  Start(1, absl::Milliseconds(100));
  EXPECT_TRUE(absl::IsDeadlineExceeded(Submit("hang").get().status()));
  EXPECT_EQ(metrics_.worker_restarts(), 2);
}

TEST_F(WorkerPoolTest, OtherWorkersGoOnWhileOneHangs) {
  Start(2);
  [[maybe_unused]] const std::future<Outcome> stuck = Submit("hang");
  EXPECT_EQ(Artifact("next"), "next");
}

TEST_F(WorkerPoolTest, ReplacesAWorkerThatDiesIdle) {
  Start(1);
  const std::vector<int> before = pool_->Load().pids;
  kill(before.at(0), SIGKILL);
  EXPECT_TRUE(Eventually([&] {
    const std::vector<int> now = pool_->Load().pids;
    return !now.empty() && now != before;
  }));
  EXPECT_EQ(metrics_.worker_restarts(), 1);
}

TEST_F(WorkerPoolTest, RecoversWhenItsProgramComesBack) {
  const std::filesystem::path link = scratch_.path() / "worker";
  std::filesystem::create_symlink(std::filesystem::absolute(kFakeWorker), link);
  Start(1, kTestPatience, link.c_str());
  std::filesystem::remove(link);
  EXPECT_TRUE(absl::IsUnavailable(Submit("crash").get().status()));
  std::filesystem::create_symlink(std::filesystem::absolute(kFakeWorker), link);
  EXPECT_EQ(Artifact("next"), "next");
}

TEST_F(WorkerPoolTest, SkipsAJobThatNobodyWants) {
  Start(1);
  EXPECT_TRUE(absl::IsCancelled(Submit("crash", /*wanted=*/false).get().status()));
  EXPECT_EQ(metrics_.worker_restarts(), 0);
}

TEST_F(WorkerPoolTest, StopEndsRunningQueuedAndLaterJobs) {
  Start(1);
  std::future<Outcome> running = Submit("hang");
  ASSERT_TRUE(Eventually([&] { return pool_->Load().busy == 1; }));
  std::future<Outcome> queued = Submit("queued");
  pool_->Stop();
  EXPECT_TRUE(absl::IsUnavailable(running.get().status()));
  EXPECT_TRUE(absl::IsUnavailable(queued.get().status()));
  EXPECT_TRUE(absl::IsUnavailable(Submit("later").get().status()));
}

TEST_F(WorkerPoolTest, SaysWhyAProgramDoesNotStart) {
  for (const auto& [program, cause] :
       {std::pair{"/no/such/worker", "No such file"}, {"/bin/false", "exit code 1"}}) {
    const absl::Status status =
        StartWorkerPool({.program = program, .size = 2}, metrics_, clock_).status();
    EXPECT_TRUE(absl::StrContains(status.message(), program)) << status;
    EXPECT_TRUE(absl::StrContains(status.message(), cause)) << status;
  }
}

}  // namespace
}  // namespace opkiln
