// kill -9 under load.

#include <gtest/gtest.h>

#include <csignal>
#include <future>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "client/client.h"
#include "tests/server/calls.h"
#include "tests/server/workers.h"
#include "tests/support/test_server.h"

namespace opkiln {
namespace {

class KillTest : public testing::Test {
 protected:
  KillTest() { Start("127.0.0.1:0"); }

  void Start(const std::string& address) {
    server_.emplace(std::vector<std::string>{"--cache-dir", cache_.path(), "--listen", address,
                                             "--compile-timeout", "3600"});
    ASSERT_TRUE(server_->ready()) << server_->Log();
    calls_.emplace(server_->address());
  }

  void Restart() {
    server_->Stop(SIGKILL);
    Start(std::string(server_->address()));
  }

  // From a server that nothing disturbs.
  const std::string& ExpectedArtifact(int n) {
    if (!expected_.contains(n))
      expected_[n] = reference_.Compile(NumberedGraph(n)).value().artifact();
    return expected_[n];
  }

  void ExpectStored(int n) {
    v1::CompileRequest request = RequestFor(NumberedGraph(n));
    request.set_cache_only(true);
    const Calls::Compiled stored = calls_->Compile(request);
    ASSERT_EQ(stored.status(), absl::OkStatus()) << n;
    EXPECT_TRUE(stored->artifact() == ExpectedArtifact(n)) << n;
  }

  const ScratchDirectory cache_;
  std::optional<TestServer> server_;
  std::optional<Calls> calls_;
  const TestServer reference_server_;
  const Calls reference_{reference_server_.address()};
  std::map<int, std::string> expected_;
};

TEST_F(KillTest, TwoHundredKillsLoseNothingThatWasAcknowledged) {
  constexpr int kFresh = 8;
  std::mt19937 random(1);
  std::vector<int> acknowledged;
  int cut_off = 0;
  for (int round = 0; round < 200; ++round) {
    // A round that kills the worker follows a restart, so the worker is ready.
    const bool kills_server = round % 2 == 0;
    const int victim =
        kills_server ? server_->pid() : static_cast<int>(calls_->Status().workers().pids().at(0));
    std::vector<std::pair<int, std::future<Calls::Compiled>>> replies;
    for (int n = round * kFresh; n < (round + 1) * kFresh; ++n) {
      for (const int asked : {n, static_cast<int>(random() % (n + 1))})
        replies.emplace_back(asked, calls_->StartCompile(RequestFor(NumberedGraph(asked))));
    }
    replies[0].second.wait();
    absl::SleepFor(absl::Microseconds(random() % 5000));
    kill(victim, SIGKILL);

    const size_t known = acknowledged.size();
    for (auto& [n, pending] : replies) {
      const Calls::Compiled reply = pending.get();
      if (kills_server && !reply.ok()) {
        ++cut_off;
        continue;
      }
      ASSERT_EQ(reply.status(), absl::OkStatus());
      EXPECT_TRUE(reply->artifact() == ExpectedArtifact(n)) << n;
      acknowledged.push_back(n);
    }
    if (kills_server) Restart();
    for (size_t i = known; i < acknowledged.size(); ++i) ExpectStored(acknowledged[i]);
  }
  Restart();
  for (const int n : acknowledged) ExpectStored(n);
  EXPECT_GT(cut_off, 0);
}

TEST_F(KillTest, SigtermDropsAStuckJobAndALateClientWaitsForTheSuccessor) {
  const std::string address = server_->address();
  PauseWorker(*calls_);
  auto stuck = calls_->StartCompile(RequestFor(NumberedGraph(0)));
  ASSERT_TRUE(AwaitBusyWorker(*calls_));
  kill(server_->pid(), SIGTERM);
  ASSERT_TRUE(Eventually([&] { return absl::IsUnavailable(calls_->Fetch("").status()); }));
  auto kernel = std::async(std::launch::async, [&] {
    return client::Client({.address = address, .local_cache_mib = 0})
        .Compile(client::GraphSource(NumberedGraph(1)));
  });
  EXPECT_EQ(server_->AwaitExit(), 0);
  EXPECT_FALSE(stuck.get().ok());
  Start(address);
  EXPECT_EQ(kernel.get().status(), absl::OkStatus());
}

TEST_F(KillTest, ColdClientsGetTheirKernelsThroughARestart) {
  constexpr int kClients = 512;
  std::vector<std::future<absl::StatusOr<client::CompiledKernel>>> kernels;
  PauseWorker(*calls_);
  for (int n = 0; n < kClients; ++n) {
    kernels.push_back(std::async(std::launch::async, [n, address = server_->address()] {
      return client::Client({.address = address, .local_cache_mib = 0})
          .Compile(client::GraphSource(NumberedGraph(n)), {.target = "x86-64-v3"});
    }));
  }
  EXPECT_TRUE(Eventually([&] { return calls_->Status().workers().queued_jobs() == kClients - 1; }));
  Restart();
  for (int n = 0; n < kClients; ++n) {
    const absl::StatusOr<client::CompiledKernel> kernel = kernels[n].get();
    ASSERT_EQ(kernel.status(), absl::OkStatus());
    EXPECT_TRUE(kernel->artifact == ExpectedArtifact(n)) << n;
  }
  EXPECT_EQ(server_->Metric("opkiln_compiles_total"), kClients);
}

}  // namespace
}  // namespace opkiln
