#include "server/jobs/kernel_provider.h"

#include <gtest/gtest.h>

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "server/telemetry/metered_store.h"
#include "tests/support/fake_clock.h"

namespace opkiln {
namespace {

// Its hooks each run once, and put another request exactly where a race would.
struct MemoryStore final : Store {
  absl::StatusOr<Blob> Get(std::string_view key) override {
    if (!failure.ok()) return failure;
    if (const auto found = blobs.find(key); found != blobs.end()) return found->second;
    if (after_miss) std::exchange(after_miss, nullptr)();
    return absl::NotFoundError("absent");
  }
  absl::StatusOr<Blob> GetByDigest(std::string_view digest) override {
    for (const auto& [key, blob] : blobs) {
      if (blob.digest == digest) return blob;
    }
    return absl::NotFoundError("absent");
  }
  absl::Status Put(std::string_view key, const Blob& blob) override {
    if (before_put) std::exchange(before_put, nullptr)();
    if (failure.ok()) blobs.emplace(key, blob);
    return failure;
  }
  void Touch(std::string_view /*key*/) override {}

  std::map<std::string, Blob, std::less<>> blobs;
  absl::Status failure;
  std::function<void()> after_miss;
  std::function<void()> before_put;
};

// Holds tasks until the test ends them.
struct ManualExecutor final : Executor {
  void Submit(Task task) override { tasks.push_back(std::move(task)); }
  void Expedite(const std::string& key, const Origin& origin) override {
    for (Task& task : tasks) {
      if (task.key == key) task.origin = origin;
    }
  }
  ExecutorLoad Load() const override { return {.queued = static_cast<int>(tasks.size())}; }
  void Stop() override {
    while (!tasks.empty()) End(absl::UnavailableError("stopped"));
  }
  void End(absl::StatusOr<v1::JobResult> result) {
    Task task = std::move(tasks.at(0));
    tasks.pop_front();
    task.done(std::move(result));
  }

  std::deque<Task> tasks;
};

v1::JobResult Compiled(const std::string& fingerprint = "ours") {
  v1::JobResult result;
  result.set_fingerprint(fingerprint);
  result.set_artifact("code");
  return result;
}

class KernelProviderTest : public testing::Test {
 protected:
  using Answers = std::vector<std::string>;

  Waiter NewWaiter(bool is_cancelled = false) {
    return {.is_cancelled = [is_cancelled] { return is_cancelled; },
            .done =
                [this](const absl::StatusOr<Kernel>& kernel, bool merged) {
                  if (!kernel.ok()) {
                    answers_.push_back(absl::StatusCodeToString(kernel.status().code()));
                    return;
                  }
                  EXPECT_EQ(kernel->artifact.bytes, "code");
                  const char* compiled = merged ? "merged" : "miss";
                  answers_.emplace_back(kernel->cache_hit ? "hit" : compiled);
                }};
  }

  void Ask(const std::string& key = "key", bool is_cancelled = false) {
    provider_.Get(key, {}, NewWaiter(is_cancelled));
  }

  Metrics metrics_;
  MemoryStore store_;
  MeteredStore metered_{store_, metrics_};
  FakeClock clock_;
  ManualExecutor executor_;
  KernelProvider provider_{"ours", metered_, executor_, metrics_, clock_};
  Answers answers_;
};

TEST_F(KernelProviderTest, EqualKeysShareAJobAndOthersDoNot) {
  Ask();
  Ask();
  Ask("other");
  ASSERT_EQ(executor_.tasks.size(), 2);
  executor_.End(Compiled());
  Ask();
  EXPECT_EQ(answers_, (Answers{"miss", "merged", "hit"}));
  EXPECT_EQ(metrics_.compiles(), 1);
}

TEST_F(KernelProviderTest, ARequestDuringTheCacheWriteJoinsTheJob) {
  Ask();
  store_.before_put = [&] { Ask(); };
  executor_.End(Compiled());
  EXPECT_TRUE(executor_.tasks.empty());
  EXPECT_EQ(answers_, (Answers{"miss", "merged"}));
}

TEST_F(KernelProviderTest, AJobThatEndsRightAfterAMissIsNotRepeated) {
  Ask();
  store_.after_miss = [&] { executor_.End(Compiled()); };
  Ask();
  EXPECT_TRUE(executor_.tasks.empty());
  EXPECT_EQ(answers_, (Answers{"miss", "hit"}));
}

TEST_F(KernelProviderTest, ABrokenStoreCostsOnlyACompile) {
  store_.failure = absl::UnavailableError("disk full");
  Ask();
  executor_.End(Compiled());
  EXPECT_EQ(answers_, Answers{"miss"});
  EXPECT_EQ(metrics_.cache_errors(), 3);  // Two reads and a write.
}

TEST_F(KernelProviderTest, FailuresReachEveryWaiterAndAreNotRemembered) {
  v1::JobResult refusal = Compiled();
  refusal.mutable_error()->set_code(static_cast<int>(absl::StatusCode::kUnimplemented));
  const std::vector<std::pair<absl::StatusOr<v1::JobResult>, std::string>> failures = {
      {absl::UnavailableError("no worker starts"), "UNAVAILABLE"},
      {absl::ResourceExhaustedError("full"), "RESOURCE_EXHAUSTED"},
      {refusal, "UNIMPLEMENTED"},
      {Compiled("theirs"), "FAILED_PRECONDITION"}};
  for (const auto& [result, code] : failures) {
    answers_.clear();
    Ask();
    Ask();
    executor_.End(result);
    EXPECT_EQ(answers_, (Answers{code, code}));
  }
  EXPECT_TRUE(store_.blobs.empty());
}

TEST_F(KernelProviderTest, AJobThatKillsWorkersIsRefusedForAWhile) {
  Ask();
  executor_.End(absl::InternalError("crashed"));
  Ask();
  provider_.CompileUncached("key", {}, NewWaiter());
  EXPECT_TRUE(executor_.tasks.empty());
  EXPECT_EQ(answers_, Answers(3, "INTERNAL"));

  clock_.Advance(absl::Minutes(1));
  Ask();
  executor_.End(absl::DeadlineExceededError("hung"));
  clock_.Advance(absl::Seconds(59));
  Ask();
  EXPECT_TRUE(executor_.tasks.empty());
  clock_.Advance(absl::Seconds(1));
  Ask();
  executor_.End(Compiled());
  EXPECT_EQ(answers_.back(), "miss");
}

TEST_F(KernelProviderTest, SomeoneWhoWaitsExpeditesAWarmUp) {
  Waiter warm_up = NewWaiter();
  warm_up.origin.priority = Priority::kWarmUp;
  provider_.Get("key", {}, std::move(warm_up));
  EXPECT_EQ(executor_.tasks.at(0).origin.priority, Priority::kWarmUp);
  Ask();
  EXPECT_EQ(executor_.tasks.at(0).origin.priority, Priority::kWaiting);
}

TEST_F(KernelProviderTest, AJobIsWantedWhileAnyWaiterStays) {
  Ask("key", /*is_cancelled=*/true);
  Ask();
  EXPECT_TRUE(executor_.tasks.at(0).still_wanted());
}

TEST_F(KernelProviderTest, NewcomersAreNotCancelledWithAnAbandonedJob) {
  Ask("key", /*is_cancelled=*/true);
  ASSERT_FALSE(executor_.tasks.at(0).still_wanted());
  Ask();
  executor_.End(absl::CancelledError());
  Ask();
  executor_.End(Compiled());
  EXPECT_EQ(answers_, (Answers{"CANCELLED", "miss", "merged"}));
}

TEST_F(KernelProviderTest, AnUncachedCompileIsNeitherSharedNorStored) {
  provider_.CompileUncached("key", {}, NewWaiter());
  provider_.CompileUncached("key", {}, NewWaiter());
  executor_.End(Compiled());
  executor_.End(Compiled());
  EXPECT_EQ(answers_, (Answers{"miss", "miss"}));
  EXPECT_TRUE(store_.blobs.empty());
}

}  // namespace
}  // namespace opkiln
