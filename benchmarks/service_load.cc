// Load for `./dev bench service`. Each command prints one JSON object.

#include <grpcpp/grpcpp.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <atomic>
#include <iostream>
#include <nlohmann/json.hpp>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/sha256.h"
#include "cache/disk_cache.h"
#include "client/client.h"
#include "opkiln/v1/service.grpc.pb.h"

namespace opkiln {
namespace {

using Json = nlohmann::ordered_json;

struct Flags {
  std::string server;
  std::string queued;
  std::string echo;
  std::string folder;
  int count = 0;
  int graphs = 1;
  int seconds = 0;
};

std::string NumberedGraph(int n) {
  return absl::StrCat("input x, residual: f32[", 512 + n,
                      ", 768]\ninput gamma, beta: f32[768]\n"
                      "output y = layer_norm(x + residual, gamma, beta)\n");
}

// Fetch is one string each way, and here the request starts with the size of its reply.
class Echo final : public v1::Compiler::CallbackService {
  grpc::ServerUnaryReactor* Fetch(grpc::CallbackServerContext* context,
                                  const v1::FetchRequest* request,
                                  v1::FetchResponse* response) override {
    response->mutable_artifact()->resize(std::stoi(request->digest()));
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    reactor->Finish(grpc::Status::OK);
    return reactor;
  }
};

void ServeEcho() {
  Echo echo;
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .RegisterService(&echo)
                          .BuildAndStart();
  std::cout << Json{{"address", absl::StrCat("127.0.0.1:", port)}} << '\n' << std::flush;
  std::cin.get();
}

Json Percentiles(std::vector<double> times) {
  std::ranges::sort(times);
  return {{"p50", times[times.size() / 2]}, {"p99", times[times.size() * 99 / 100]}};
}

template <typename Call>
double Microseconds(Call call) {
  grpc::ClientContext context;
  const absl::Time start = absl::Now();
  CHECK(call(&context).ok());
  return absl::ToDoubleMicroseconds(absl::Now() - start);
}

double TimeEcho(v1::Compiler::Stub& echo, const v1::CompileRequest& request,
                const v1::CompileResponse& reply) {
  v1::FetchRequest question;
  v1::FetchResponse answer;
  question.set_digest(absl::StrCat(reply.ByteSizeLong()));
  question.mutable_digest()->resize(request.ByteSizeLong(), ' ');
  return Microseconds([&](auto* call) { return echo.Fetch(call, question, &answer); });
}

// Hits and echoes take turns, so that both meet the same noise.
Json TimeHits(const Flags& flags) {
  v1::Compiler::Stub server(grpc::CreateChannel(flags.server, grpc::InsecureChannelCredentials()));
  v1::Compiler::Stub echo(grpc::CreateChannel(flags.echo, grpc::InsecureChannelCredentials()));
  std::vector<double> hits;
  std::vector<double> echoes;
  v1::CompileResponse kernel;
  int misses = 0;
  for (int i = 0; i < flags.count; ++i) {
    v1::CompileRequest request;
    request.mutable_file()->set_contents(NumberedGraph(i % flags.graphs));
    request.mutable_target()->set_name("x86-64-v3");
    const double time =
        Microseconds([&](auto* call) { return server.Compile(call, request, &kernel); });
    if (!kernel.cache_hit()) {
      ++misses;
      continue;
    }
    hits.push_back(time);
    echoes.push_back(TimeEcho(echo, request, kernel));
  }
  return {{"hit", Percentiles(hits)},
          {"echo", Percentiles(echoes)},
          {"misses", misses},
          {"reply_bytes", kernel.ByteSizeLong()}};
}

// Misses through a queue, misses on a local worker and echoes take turns. The compiler's own time
// is taken off each miss.
Json TimeMisses(const Flags& flags) {
  const auto dial = [](const std::string& address) {
    return v1::Compiler::Stub(grpc::CreateChannel(address, grpc::InsecureChannelCredentials()));
  };
  std::array<v1::Compiler::Stub, 2> servers = {dial(flags.server), dial(flags.queued)};
  v1::Compiler::Stub echo = dial(flags.echo);
  std::array<std::vector<double>, 3> times;
  for (int i = 0; i < flags.count; ++i) {
    v1::CompileRequest request;
    request.mutable_file()->set_contents(NumberedGraph(i));
    request.mutable_target()->set_name("x86-64-v3");
    v1::CompileResponse kernel;
    for (size_t way = 0; way < servers.size(); ++way) {
      double time =
          Microseconds([&](auto* call) { return servers[way].Compile(call, request, &kernel); });
      CHECK(!kernel.cache_hit());
      for (const v1::Stage& stage : kernel.stages()) time -= stage.seconds() * 1e6;
      times[way].push_back(time);
    }
    times[2].push_back(TimeEcho(echo, request, kernel));
  }
  return {{"local", Percentiles(times[0])},
          {"queued", Percentiles(times[1])},
          {"echo", Percentiles(times[2])}};
}

// Each client has a connection of its own and pauses for 0 to 1 s. One request in fifty is new.
Json RunSoak(const Flags& flags) {
  std::atomic<int> fresh = flags.graphs;
  std::atomic<int> failures = 0;
  std::vector<std::vector<double>> times(flags.count);
  const absl::Time end = absl::Now() + absl::Seconds(flags.seconds);
  const auto act = [&](int number) {
    const client::Client client({.address = flags.server, .local_cache_mib = 0});
    for (std::minstd_rand random(number + 1); absl::Now() < end;) {
      absl::SleepFor(absl::Milliseconds(random() % 1000));
      const int n = random() % 50 == 0 ? fresh++ : static_cast<int>(random() % flags.graphs);
      const absl::Time start = absl::Now();
      if (!client.Compile(client::GraphSource(NumberedGraph(n))).ok()) ++failures;
      times[number].push_back(absl::ToDoubleMicroseconds(absl::Now() - start));
    }
  };
  std::vector<std::jthread> clients;
  clients.reserve(flags.count);
  for (int number = 0; number < flags.count; ++number) clients.emplace_back(act, number);
  clients.clear();
  std::vector<double> all;
  for (const std::vector<double>& some : times) all.insert(all.end(), some.begin(), some.end());
  return {{"requests", all.size()}, {"failures", failures.load()}, {"time", Percentiles(all)}};
}

// Distinct requests of a few hundred bytes that expand to nearly the limit on primitives. Each
// client sends the next as soon as it has an answer, until it is killed.
void Flood(const Flags& flags) {
  constexpr int kDepth = 14;
  std::string operators = "operator f0(x) -> y {\ny = exp(x * x + x)\n}\n";
  for (int i = 1; i <= kDepth; ++i)
    absl::StrAppend(&operators, "operator f", i, "(x) -> y {\ny = f", i - 1, "(f", i - 1,
                    "(x))\n}\n");
  std::atomic<int> fresh = 0;
  const auto act = [&](bool only_imports) {
    v1::Compiler::Stub server(
        grpc::CreateChannel(flags.server, grpc::InsecureChannelCredentials()));
    while (true) {
      v1::CompileRequest request;
      request.mutable_file()->set_contents(absl::StrCat(operators, "input x: f32[", ++fresh,
                                                        ", 64]\noutput y = f", kDepth, "(x)\n"));
      request.mutable_target()->set_name("x86-64-v3");
      request.set_cache_only(only_imports);
      grpc::ClientContext context;
      v1::CompileResponse reply;
      const grpc::Status status = server.Compile(&context, request, &reply);
      CHECK(status.error_code() != grpc::StatusCode::INVALID_ARGUMENT) << status.error_message();
    }
  };
  std::vector<std::jthread> clients;
  clients.reserve(flags.count);
  // Half of them wait for no worker, so that the imports never pause.
  for (int number = 0; number < flags.count; ++number) clients.emplace_back(act, number % 2 == 0);
}

// With made-up entries of 1 KiB, since a million compiles would take an hour.
Json Fill(const Flags& flags) {
  const Clock clock;
  const auto cache = DiskCache::Open(flags.folder, uint64_t{10} << 30, clock).value();
  std::mt19937 random;
  std::string bytes(1024, 0);
  for (int i = 0; i < flags.count; ++i) {
    std::ranges::generate(bytes, [&] { return static_cast<char>(random()); });
    CHECK(
        cache->Put(Sha256Hex(absl::StrCat(i)), {.digest = Sha256Hex(bytes), .bytes = bytes}).ok());
  }
  return {{"keys", cache->Usage().keys}};
}

}  // namespace
}  // namespace opkiln

int main(int argc, char** argv) {
  opkiln::Flags flags;
  CLI::App app;
  app.fallthrough()->require_subcommand(1);
  app.add_option("--server", flags.server);
  app.add_option("--queued", flags.queued);
  app.add_option("--echo", flags.echo);
  app.add_option("--folder", flags.folder);
  app.add_option("--count", flags.count);
  app.add_option("--graphs", flags.graphs);
  app.add_option("--seconds", flags.seconds);
  app.add_subcommand("echo")->callback(opkiln::ServeEcho);
  app.add_subcommand("flood")->callback([&flags] { opkiln::Flood(flags); });
  for (const auto& [name, command] :
       {std::pair("hits", &opkiln::TimeHits), std::pair("misses", &opkiln::TimeMisses),
        std::pair("soak", &opkiln::RunSoak), std::pair("fill", &opkiln::Fill)}) {
    app.add_subcommand(name)->callback([&flags, command] { std::cout << command(flags) << '\n'; });
  }
  CLI11_PARSE(app, argc, argv);
}
