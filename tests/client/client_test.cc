#include "client/client.h"

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>
#include <gtest/gtest.h>

#include <array>
#include <map>

#include "absl/strings/str_cat.h"
#include "client/home.h"
#include "opkiln/v1/service.grpc.pb.h"
#include "tests/support/eventually.h"
#include "tests/support/scratch_directory.h"

namespace opkiln::client {
namespace {

using testing::IsSubstring;
using Triple = std::array<float, 3>;

constexpr std::array<int64_t, 1> kShape = {3};

TensorRef Ref(Triple& values) { return {values.data(), DType::kF32, kShape}; }

GraphSource Scale(int factor) {
  return GraphSource(absl::StrCat("input x: f32[3]\noutput y = x * ", factor));
}

class ClientTest : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(client.StopServer(), absl::OkStatus()); }

  ScratchDirectory home;
  ClientOptions options = {
      .timeout = kTestPatience, .home = home.path(), .server_program = "bin/opkiln-server"};
  Client client{options};
};

TEST_F(ClientTest, TheNodeLocalCacheTellsTargetsAndTilesApartAndNeedsNoServer) {
  const GraphSource source("input x: f32[64, 64]; input y: f32[64, 64]; assign y = x * y");
  const CompileOptions tiled = {.tile = {8, 64}};
  const CompiledKernel first = *client.Compile(source, tiled);
  ASSERT_EQ(client.StopServer(), absl::OkStatus());

  const CompiledKernel again =
      *Client(options).Compile(source, {.tile = tiled.tile, .offline = true});
  EXPECT_EQ(again.artifact, first.artifact);
  EXPECT_EQ(again.target, first.target);
  EXPECT_EQ(again.parameters[1].argument, first.parameters[1].argument);
  for (const CompileOptions& other : {CompileOptions{.offline = true},
                                      {.target = "sm_90", .tile = tiled.tile, .offline = true}}) {
    EXPECT_EQ(client.Compile(source, other).status().code(), absl::StatusCode::kUnavailable);
  }
}

TEST_F(ClientTest, LaunchesWithEachRequestsOwnNamesAndOrder) {
  const GraphSource first("input a, b: f32[3]\noutput d = a - b\noutput p = a * b");
  const GraphSource second("input v, u: f32[3]\noutput product = u * v\noutput rest = u - v");
  ASSERT_EQ(client.Compile(first).status(), absl::OkStatus());
  EXPECT_TRUE(client.Compile(second)->cache_hit);

  Triple a = {5, 7, 9};
  Triple b = {1, 2, 3};
  const auto expect_right = [](const auto& launch) {
    Triple difference{};
    Triple product{};
    ASSERT_EQ(launch(Ref(difference), Ref(product)), absl::OkStatus());
    EXPECT_EQ(difference, (Triple{4, 5, 6}));
    EXPECT_EQ(product, (Triple{5, 14, 27}));
  };
  const Kernel one = *client.Load(first);
  const Kernel two = *client.Load(second);
  expect_right([&](TensorRef d, TensorRef p) { return one.Launch({Ref(a), Ref(b), d, p}); });
  expect_right([&](TensorRef d, TensorRef p) { return two.Launch({Ref(b), Ref(a), p, d}); });
  expect_right([&](TensorRef d, TensorRef p) {
    return two.LaunchByName({{"rest", d}, {"u", Ref(a)}, {"product", p}, {"v", Ref(b)}});
  });
}

TEST_F(ClientTest, ADynamicKernelTellsItsOutputShapesAndChecksEachLaunch) {
  const Kernel kernel = *client.Load(
      GraphSource("input x: f32[n] strides [s]\ninput w: f32[n]\noutput y = tile(x * w, 2, 0)"));
  Triple x = {1, 2, 3};
  Triple w = {10, 20, 30};
  std::array<float, 4> y{};
  const std::array<int64_t, 1> two = {2};
  const std::array<int64_t, 1> four = {4};
  const TensorRef ends = {x.data(), DType::kF32, two, two};
  const TensorRef front = {w.data(), DType::kF32, two};
  const TensorRef out = {y.data(), DType::kF32, four};
  EXPECT_EQ(kernel.OutputShapes({ends, front}).value(), std::vector<std::vector<int64_t>>{{4}});
  ASSERT_EQ(kernel.Launch({ends, front, out}), absl::OkStatus());
  EXPECT_EQ(y, (std::array<float, 4>{10, 60, 10, 60}));
  EXPECT_PRED_FORMAT2(IsSubstring, "but the kernel takes f32[",
                      kernel.Launch({ends, Ref(w), out}).ToString());
  EXPECT_PRED_FORMAT2(IsSubstring, "'w' has the stride 2 on axis 0",
                      kernel.Launch({ends, ends, out}).ToString());
  EXPECT_FALSE(kernel.OutputShapes({ends}).ok());
}

TEST_F(ClientTest, NamesTheTensorThatDoesNotFit) {
  const Kernel kernel = *client.Load(Scale(2));
  Triple x{};
  Triple y{};
  const auto expect = [](const absl::Status& status, const char* message) {
    EXPECT_TRUE(absl::IsInvalidArgument(status));
    EXPECT_PRED_FORMAT2(IsSubstring, message, status.ToString());
  };
  expect(kernel.Launch({Ref(x)}), "takes 2 tensors");
  expect(kernel.Launch({Ref(x), {y.data(), DType::kI32, kShape}}), "'y' is i32[3]");
  expect(kernel.Launch({Ref(x), Ref(x)}), "'x' overlaps argument 'y'");
  expect(kernel.LaunchByName({{"x", Ref(x)}, {"z", Ref(y)}}), "'y' is missing");
  expect(kernel.LaunchByName({{"x", Ref(x)}, {"y", Ref(y)}, {"z", Ref(y)}}), "unknown or repeated");
}

TEST_F(ClientTest, CompilesAGraphMessageAndFetchesItsArtifact) {
  v1::Graph graph;
  v1::Graph::Input& input = *graph.add_inputs();
  input.set_name("x");
  input.mutable_type()->set_dtype("f32");
  v1::Graph::Node& node = *graph.add_nodes();
  node.set_name("y");
  node.set_op("neg");
  node.add_operands("x");
  graph.add_outputs()->set_name("y");

  const auto compiled = client.Compile(GraphSource(graph));
  ASSERT_EQ(compiled.status(), absl::OkStatus());
  const GraphSource text("input x: f32\noutput y = -x");
  EXPECT_EQ(client.Explain(text)->key, compiled->key);
  EXPECT_EQ(*client.Fetch(compiled->digest), compiled->artifact);
  EXPECT_TRUE(absl::IsNotFound(client.Fetch(std::string(64, '0')).status()));
}

TEST_F(ClientTest, AnswersEachItemOfABatchLargerThanAMessage) {
  std::vector<GraphSource> sources(600, Scale(2));
  const GraphSource padded(Scale(3).contents() + "\n#" + std::string(kMaxMessageBytes / 2, '.'));
  sources[1] = sources[2] = padded;
  sources[300] = GraphSource("output y = nothing");
  sources[599] = GraphSource(std::string(kMaxMessageBytes, ' '));

  std::multimap<size_t, absl::StatusCode> answers;
  ASSERT_EQ(client.CompileBatch(sources, {},
                                [&](size_t index, const absl::StatusOr<CompiledKernel>& kernel) {
                                  answers.emplace(index, kernel.status().code());
                                }),
            absl::OkStatus());
  std::multimap<size_t, absl::StatusCode> expected;
  for (size_t i = 0; i < sources.size(); ++i) expected.emplace(i, absl::StatusCode::kOk);
  expected.find(300)->second = absl::StatusCode::kInvalidArgument;
  expected.find(599)->second = absl::StatusCode::kResourceExhausted;
  EXPECT_EQ(answers, expected);
  EXPECT_EQ(client.GetStatus()->compiles(), 2U);
}

TEST_F(ClientTest, StartsAnotherServerAfterTheIdleOneExits) {
  options.idle_timeout = absl::Seconds(1);
  const Client short_lived(options);
  ASSERT_EQ(short_lived.Compile(Scale(2)).status(), absl::OkStatus());
  ASSERT_EQ(
      FileLock::Acquire(home.path() / "server.sock.owner", absl::Now() + kTestPatience).status(),
      absl::OkStatus());
  const auto again = short_lived.Compile(Scale(2));
  ASSERT_EQ(again.status(), absl::OkStatus());
  EXPECT_TRUE(again->cache_hit);
}

// Sends artifacts that do not match their digests, and never answers Explain.
class FaultyService : public v1::Compiler::Service {
  grpc::Status Compile(grpc::ServerContext* /*context*/, const v1::CompileRequest* /*request*/,
                       v1::CompileResponse* response) override {
    response->set_digest(std::string(64, '0'));
    response->set_artifact("damaged");
    return grpc::Status::OK;
  }
  grpc::Status Fetch(grpc::ServerContext* /*context*/, const v1::FetchRequest* /*request*/,
                     v1::FetchResponse* response) override {
    response->set_artifact("damaged");
    return grpc::Status::OK;
  }
  grpc::Status Explain(grpc::ServerContext* context, const v1::ExplainRequest* /*request*/,
                       v1::ExplainResponse* /*response*/) override {
    Eventually([&] { return context->IsCancelled(); });
    return grpc::Status::OK;
  }
};

TEST_F(ClientTest, DetectsADamagedArtifactAndAStalledServer) {
  const std::string address = "unix:" + (home.path() / "faulty.sock").string();
  FaultyService service;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort(address, grpc::InsecureServerCredentials())
                          .RegisterService(&service)
                          .BuildAndStart();
  const Client normal({.address = address, .timeout = kTestPatience});
  EXPECT_TRUE(absl::IsDataLoss(normal.Compile(Scale(2)).status()));
  EXPECT_TRUE(absl::IsDataLoss(normal.Fetch(std::string(64, '0')).status()));
  const Client impatient({.address = address, .timeout = absl::Milliseconds(100)});
  EXPECT_TRUE(absl::IsDeadlineExceeded(impatient.Explain(Scale(2)).status()));
}

}  // namespace
}  // namespace opkiln::client
