// The server as a process: how it starts and ends, and what it survives.

#include <gtest/gtest.h>

#include <csignal>
#include <future>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "server/settings.h"
#include "server/worker/fingerprint.h"
#include "tests/cache/raw_store.h"
#include "tests/server/calls.h"
#include "tests/server/workers.h"
#include "tests/support/fake_clock.h"
#include "tests/support/scratch_directory.h"
#include "tests/support/test_server.h"

namespace opkiln {
namespace {

void ExpectNoStart(const std::vector<std::string>& flags, std::string_view cause) {
  TestServer server(flags);
  ASSERT_FALSE(server.ready());
  EXPECT_GT(server.AwaitExit(), 0);
  EXPECT_TRUE(absl::StrContains(server.Log(), cause)) << server.Log();
}

TEST(PersistenceTest, OutlivesACleanEndAndAKill) {
  const ScratchDirectory cache;
  const std::vector<int> signals = {SIGTERM, SIGKILL, SIGINT};
  for (int round = 0; round < 3; ++round) {
    TestServer server({"--cache-dir", cache.path()});
    const Calls calls(server.address());
    for (int n = 0; n <= round; ++n) {
      EXPECT_EQ(calls.Compile(NumberedGraph(n)).value().cache_hit(), n < round);
    }
    EXPECT_EQ(server.Stop(signals[round]), signals[round] == SIGKILL ? -SIGKILL : 0);
  }
}

TEST(PersistenceTest, ADamagedEntryIsRebuilt) {
  const ScratchDirectory cache;
  TestServer first({"--cache-dir", cache.path()});
  const v1::CompileResponse good = Calls(first.address()).Compile(NumberedGraph(0)).value();
  first.Stop(SIGTERM);
  std::string damaged = good.artifact();
  damaged.back() ^= 1;
  OverwriteArtifact(cache.path(), good.digest(), damaged);

  const TestServer second({"--cache-dir", cache.path()});
  const Calls calls(second.address());
  const v1::CompileResponse rebuilt = calls.Compile(NumberedGraph(0)).value();
  EXPECT_FALSE(rebuilt.cache_hit());
  EXPECT_TRUE(rebuilt.artifact() == good.artifact());
  EXPECT_TRUE(calls.Compile(NumberedGraph(0)).value().cache_hit());
  EXPECT_EQ(second.Metric(R"(opkiln_cache_errors_total{operation="read"})"), 1);
}

TEST(WorkerFaultTest, AKillInMidJobCostsOneRetry) {
  const TestServer server;
  const Calls calls(server.address());
  const int worker = PauseWorker(calls);
  auto reply = calls.StartCompile(RequestFor(NumberedGraph(0)));
  ASSERT_TRUE(AwaitBusyWorker(calls));
  kill(worker, SIGKILL);
  EXPECT_EQ(reply.get().status(), absl::OkStatus());
  EXPECT_EQ(server.Metric(R"(opkiln_worker_restarts_total{reason="crash"})"), 1);
  EXPECT_EQ(server.Metric("opkiln_compiles_total"), 1);
}

TEST(WorkerFaultTest, AHangCostsOneRetry) {
  const TestServer server({"--compile-timeout", "3"});
  const Calls calls(server.address());
  const int worker = PauseWorker(calls);
  EXPECT_EQ(calls.Compile(NumberedGraph(0)).status(), absl::OkStatus());
  EXPECT_EQ(server.Metric(R"(opkiln_worker_restarts_total{reason="timeout"})"), 1);
  EXPECT_EQ(ProcessState(worker), 0);
}

TEST(WorkerFaultTest, HitsAreServedWhileEveryWorkerIsStuck) {
  const TestServer server;
  const Calls calls(server.address());
  ASSERT_TRUE(calls.Compile(NumberedGraph(0)).ok());
  PauseWorker(calls);
  [[maybe_unused]] const auto stuck = calls.StartCompile(RequestFor(NumberedGraph(1)));
  ASSERT_TRUE(AwaitBusyWorker(calls));
  EXPECT_TRUE(calls.Compile(NumberedGraph(0)).value().cache_hit());
}

TEST(WorkerFaultTest, AnotherFingerprintIsNeverCached) {
  const TestServer server({"--worker-program", "tests/server/fake_worker"});
  const Calls calls(server.address());
  EXPECT_TRUE(absl::IsFailedPrecondition(calls.Compile(NumberedGraph(0)).status()));
  EXPECT_EQ(calls.Status().cache().keys(), 0);
}

TEST(WorkerFaultTest, EvenAStuckWorkerDiesWithTheServer) {
  TestServer server;
  const int worker = PauseWorker(Calls(server.address()));
  server.Stop(SIGKILL);
  EXPECT_TRUE(Eventually([&] { return ProcessState(worker) == 0 || ProcessState(worker) == 'Z'; }));
}

TEST(DeadlineTest, QueuedJobsOfCallersWhoLeftAreDropped) {
  TestServer server;
  const Calls calls(server.address());
  const int worker = PauseWorker(calls);
  auto running = calls.StartCompile(RequestFor(NumberedGraph(0)));
  ASSERT_TRUE(AwaitBusyWorker(calls));

  const absl::Duration brief = absl::Milliseconds(300);
  EXPECT_TRUE(
      absl::IsDeadlineExceeded(calls.Compile(RequestFor(NumberedGraph(1)), brief).status()));
  std::vector<v1::CompileRequest> batch;
  for (int n = 2; n < 50; ++n) batch.push_back(RequestFor(NumberedGraph(n)));
  EXPECT_TRUE(absl::IsDeadlineExceeded(calls.CompileBatch(batch, brief).status()));
  ASSERT_TRUE(Eventually([&] { return calls.Status().workers().queued_jobs() == 0; }));
  kill(worker, SIGCONT);

  EXPECT_TRUE(running.get().ok());
  EXPECT_FALSE(calls.Compile(NumberedGraph(1)).value().cache_hit());
  EXPECT_EQ(server.Metric("opkiln_compiles_total"), 2);
  EXPECT_EQ(server.Stop(SIGTERM), 0);  // Which waits for every call, so none was left open.
}

TEST(ShutdownTest, SigtermLetsOpenCallsFinish) {
  TestServer server;
  const Calls calls(server.address());
  const int worker = PauseWorker(calls);
  auto reply = calls.StartCompile(RequestFor(NumberedGraph(0)));
  ASSERT_TRUE(AwaitBusyWorker(calls));
  kill(server.pid(), SIGTERM);
  ASSERT_TRUE(Eventually([&] { return absl::IsUnavailable(calls.Fetch("").status()); }));
  kill(worker, SIGCONT);
  EXPECT_EQ(reply.get().status(), absl::OkStatus());
  EXPECT_EQ(server.AwaitExit(), 0);
}

TEST(ShutdownTest, ExitsWhenIdle) {
  EXPECT_EQ(TestServer({"--idle-timeout", "0.1"}).AwaitExit(), 0);
}

TEST(ShutdownTest, IsNotIdleDuringACall) {
  const ScratchDirectory cache;
  const ServerOptions options = ResolveFlags({.listen = "127.0.0.1:0",
                                              .cache_dir = cache.path(),
                                              .worker_program = "server/worker/opkiln-worker",
                                              .workers = 1,
                                              .idle_timeout_seconds = 3600})
                                    .value();
  FakeClock clock;
  Lifetime lifetime(clock);
  std::promise<std::string> address;
  auto server = std::async(std::launch::async, [&] {
    return RunServer(options, clock, lifetime,
                     [&](const Endpoints& bound) { address.set_value(bound.listen.ToString()); });
  });
  const absl::Cleanup end_on_failure = [&] { lifetime.RequestEnd(); };
  const Calls calls(address.get_future().get());
  const int worker = PauseWorker(calls);
  auto reply = calls.StartCompile(RequestFor(NumberedGraph(0)));
  ASSERT_TRUE(AwaitBusyWorker(calls));
  const auto idle_timer_runs = [&] { return clock.HasWaitOf(absl::Minutes(59)); };
  ASSERT_TRUE(Eventually(idle_timer_runs));
  clock.Advance(absl::Hours(2));
  ASSERT_TRUE(Eventually(idle_timer_runs));
  EXPECT_EQ(calls.Status().workers().busy(), 1);
  kill(worker, SIGCONT);
  EXPECT_TRUE(reply.get().ok());
  clock.Advance(absl::Hours(1));
  ASSERT_EQ(server.wait_for(absl::ToChronoSeconds(kTestPatience)), std::future_status::ready);
  EXPECT_EQ(server.get(), absl::OkStatus());
}

TEST(ShutdownTest, ASharedServerIgnoresShutdown) {
  const TestServer server;
  const Calls calls(server.address());
  EXPECT_TRUE(absl::IsPermissionDenied(calls.Shutdown(calls.Status().fingerprint())));
}

class PerUserTest : public testing::Test {
 protected:
  ScratchDirectory home_;
  std::string address_ = "unix:" + (home_.path() / "socket").string();
  std::vector<std::string> flags_ = {
      "--listen", address_, "--cache-dir", home_.path() / "cache", "--idle-timeout", "120"};
};

TEST_F(PerUserTest, OneOfSeveralRacingServersWins) {
  std::vector<std::future<std::unique_ptr<TestServer>>> starts(4);
  for (auto& start : starts) {
    start = std::async(std::launch::async, [&] { return std::make_unique<TestServer>(flags_); });
  }
  std::vector<std::unique_ptr<TestServer>> winners;
  for (auto& start : starts) {
    std::unique_ptr<TestServer> server = start.get();
    if (server->ready()) {
      winners.push_back(std::move(server));
    } else {
      EXPECT_TRUE(absl::StrContains(server->Log(), "another server listens")) << server->Log();
    }
  }
  ASSERT_EQ(winners.size(), 1);
  EXPECT_EQ(Calls(address_).Status().pid(), winners[0]->pid());
}

TEST_F(PerUserTest, ASuccessorTakesOverSocketAndCache) {
  TestServer stale(flags_);
  const Calls calls(address_);
  ASSERT_TRUE(calls.Compile(NumberedGraph(0)).ok());
  EXPECT_TRUE(absl::IsFailedPrecondition(calls.Shutdown("of another server")));
  ASSERT_EQ(calls.Shutdown(calls.Status().fingerprint()), absl::OkStatus());
  ASSERT_TRUE(Eventually([&] { return !std::filesystem::exists(home_.path() / "socket"); }));

  TestServer successor(flags_);
  EXPECT_EQ(stale.AwaitExit(), 0);
  EXPECT_TRUE(Calls(address_).Compile(NumberedGraph(0)).value().cache_hit());

  successor.Stop(SIGKILL);  // Leaves its socket behind.
  const TestServer third(flags_);
  EXPECT_EQ(Calls(address_).Status().pid(), third.pid());
}

TEST_F(PerUserTest, ASocketPathIsPlainText) {
  const std::string path = home_.path() / "a %41 b";
  const TestServer server({"--listen", "unix:" + path});
  EXPECT_EQ(server.address(), "unix:" + path);
  EXPECT_TRUE(std::filesystem::is_socket(path));
}

TEST(StartTest, PrintsItsFingerprint) {
  TestServer server({"--fingerprint"});
  EXPECT_EQ(server.first_line(), CompilerFingerprint());
  EXPECT_EQ(server.first_line().size(), 64);
  EXPECT_EQ(server.AwaitExit(), 0);
}

TEST(StartTest, SaysWhatIsWrongWithItsFlags) {
  ExpectNoStart({"--listen", "0.0.0.0:0"}, "--insecure");
  ExpectNoStart({"--metrics", "0.0.0.0:0"}, "--insecure");
  ExpectNoStart({"--listen", "7433"}, "HOST:PORT");
  ExpectNoStart({"--workers", "0"}, "--workers");
  ExpectNoStart({"--compile-timeout", "0"}, "--compile-timeout");
  ExpectNoStart({"--worker-program", "/no/such/worker"}, "/no/such/worker");
  ExpectNoStart({"--cache-dir", "/dev/null/cache"}, "/dev/null/cache");
}

TEST(StartTest, SharesNeitherPortNorCache) {
  const ScratchDirectory cache;
  const TestServer first({"--cache-dir", cache.path()});
  ExpectNoStart({"--listen", first.address()}, "cannot listen");
  ExpectNoStart({"--metrics", first.address()}, "cannot serve metrics");
  ExpectNoStart({"--cache-dir", cache.path()}, "another server");
}

}  // namespace
}  // namespace opkiln
