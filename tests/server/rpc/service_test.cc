// The calls of a healthy server.

#include <google/protobuf/unknown_field_set.h>
#include <gtest/gtest.h>

#include <csignal>
#include <deque>
#include <set>
#include <string>
#include <vector>

#include "abi/artifact_codec.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/sha256.h"
#include "compiler/graph/text.h"
#include "compiler/import/graph_proto.h"
#include "server/worker/fingerprint.h"
#include "tests/server/calls.h"
#include "tests/support/test_server.h"

namespace opkiln {
namespace {

constexpr std::string_view kGraph = R"(
input x: f32[4, 33]
input bias: f32[33]
a = exp(x)
b = bias * 2.5
output y = a - b
output s = reduce_sum(a, axes=[1])
)";

constexpr std::string_view kRenamedAndReordered = R"(
input offset: f32[33]
input data: f32[4, 33]
scaled = offset * 2.5
grown = exp(data)
output total = reduce_sum(grown, axes=[1])
output difference = grown - scaled
)";

class ServiceTest : public testing::Test {
 protected:
  double Compiles() const { return server_.Metric("opkiln_compiles_total").value(); }
  double Requests(std::string_view result) const {
    return server_.Metric(absl::StrCat("opkiln_requests_total{result=\"", result, "\"}")).value();
  }

  // The code, a word of the message, and that the request left no trace.
  void ExpectRefused(const v1::CompileRequest& request, absl::StatusCode code,
                     const std::vector<std::string>& words) const {
    const absl::Status status = calls_.Compile(request).status();
    EXPECT_EQ(status.code(), code) << status;
    for (const std::string& word : words) {
      EXPECT_TRUE(absl::StrContains(status.message(), word)) << status << " lacks " << word;
    }
    const v1::GetStatusResponse after = calls_.Status();
    EXPECT_EQ(after.cache().keys(), 0);
    EXPECT_EQ(after.compiles(), 0);
    EXPECT_EQ(after.workers().restarts(), 0);
  }

  TestServer server_;
  Calls calls_{server_.address()};
};

TEST_F(ServiceTest, AMissAndThenAHit) {
  EXPECT_EQ(Compiles(), 0);
  const v1::CompileResponse miss = calls_.Compile(kGraph).value();
  EXPECT_FALSE(miss.cache_hit());
  EXPECT_FALSE(miss.merged());
  EXPECT_EQ(miss.digest(), Sha256Hex(miss.artifact()));
  EXPECT_EQ(miss.artifact_size(), miss.artifact().size());
  EXPECT_TRUE(
      std::get<abi::Artifact>(abi::DecodeArtifact(miss.artifact())).code.starts_with("\177ELF"));
  EXPECT_TRUE(server_.Log().empty());
  ASSERT_GT(miss.stages_size(), 0);

  const v1::CompileResponse hit = calls_.Compile(kGraph).value();
  EXPECT_TRUE(hit.cache_hit());
  EXPECT_EQ(hit.key(), miss.key());
  EXPECT_EQ(hit.digest(), miss.digest());
  EXPECT_TRUE(hit.artifact() == miss.artifact());

  EXPECT_EQ(Compiles(), 1);
  EXPECT_EQ(Requests("hit"), 1);
  EXPECT_EQ(Requests("miss"), 1);
  EXPECT_EQ(server_.Metric(R"(opkiln_request_duration_seconds_count{result="hit"})"), 1);
  EXPECT_EQ(server_.Metric(R"(opkiln_compile_duration_seconds_count{target="x86-64-v3"})"), 1);
  EXPECT_GE(server_.Metric(absl::StrCat("opkiln_stage_duration_seconds_count{stage=\"",
                                        miss.stages(0).name(), "\",target=\"x86-64-v3\"}")),
            1);
}

TEST_F(ServiceTest, SixtyFourClientsCauseOneCompile) {
  // With the worker paused, every request arrives while the kernel is still missing.
  const int worker = static_cast<int>(calls_.Status().workers().pids(0));
  kill(worker, SIGSTOP);
  std::deque<Calls> clients;
  std::vector<std::future<Calls::Compiled>> replies;
  for (int i = 0; i < 64; ++i) {
    const Calls& client = clients.emplace_back(server_.address());
    replies.push_back(client.StartCompile(RequestFor(i % 2 == 0 ? kGraph : kRenamedAndReordered)));
  }
  for (const Calls& client : clients) EXPECT_LE(client.Status().workers().queued_jobs(), 1);
  kill(worker, SIGCONT);

  std::set<std::string> digests;
  for (int i = 0; i < 64; ++i) {
    const v1::CompileResponse reply = replies[i].get().value();
    EXPECT_EQ(reply.inputs(0).name(), i % 2 == 0 ? "x" : "offset");
    digests.insert(Sha256Hex(reply.artifact()));
  }
  EXPECT_EQ(digests.size(), 1);
  EXPECT_EQ(Compiles(), 1);
  EXPECT_EQ(Requests("miss"), 1);
  EXPECT_GT(Requests("merged"), 0);
  EXPECT_EQ(Requests("merged") + Requests("hit"), 63);
}

TEST_F(ServiceTest, AThousandCallsRacingWithTheirCompilesCauseOneEach) {
  std::vector<std::future<Calls::Compiled>> replies;
  replies.reserve(1000);
  for (int i = 0; i < 1000; ++i) {
    replies.push_back(calls_.StartCompile(RequestFor(NumberedGraph(i / 100))));
  }
  for (auto& reply : replies) ASSERT_EQ(reply.get().status(), absl::OkStatus());
  EXPECT_EQ(Compiles(), 10);
}

TEST_F(ServiceTest, NamesAndOrderDoNotMatterAndSlotsFollowTheRequest) {
  const v1::CompileResponse first = calls_.Compile(kGraph).value();
  const v1::CompileResponse second = calls_.Compile(kRenamedAndReordered).value();
  EXPECT_TRUE(second.cache_hit());
  EXPECT_EQ(second.inputs(1).name(), "data");
  EXPECT_EQ(second.outputs(0).name(), "total");
  const auto artifact = std::get<abi::Artifact>(abi::DecodeArtifact(second.artifact()));
  for (const int i : {0, 1}) {
    EXPECT_EQ(second.inputs(i).slot(), first.inputs(1 - i).slot());
    EXPECT_EQ(second.outputs(i).slot(), first.outputs(1 - i).slot());
    for (const v1::TensorSlot& tensor : {second.inputs(i), second.outputs(i)}) {
      EXPECT_EQ(tensor.dtype(), "f32");
      EXPECT_EQ(artifact.arguments.at(tensor.slot()).shape,
                std::vector<int64_t>(tensor.shape().begin(), tensor.shape().end()));
    }
  }
}

TEST_F(ServiceTest, TheFormOfTheRequestDoesNotMatter) {
  ASSERT_TRUE(calls_.Compile(kGraph).ok());
  v1::CompileRequest message = RequestFor("");
  *message.mutable_graph() = ToProto(ParseGraph(kGraph).value());
  EXPECT_TRUE(calls_.Compile(message).value().cache_hit());
  EXPECT_TRUE(calls_.Compile(message.graph().SerializeAsString()).value().cache_hit());
  const std::string windows = "\xEF\xBB\xBF" + absl::StrReplaceAll(kGraph, {{"\n", "\r\n"}});
  EXPECT_TRUE(calls_.Compile(windows).value().cache_hit());
  // Large enough to be imported on another thread.
  EXPECT_TRUE(calls_.Compile(absl::StrCat(kGraph, std::string(1 << 20, '\n'))).value().cache_hit());
}

TEST_F(ServiceTest, AChangedConstantDtypeShapeOrTargetMisses) {
  std::set<std::string> keys;
  for (const v1::CompileRequest& request :
       {RequestFor(kGraph), RequestFor(absl::StrReplaceAll(kGraph, {{"2.5", "2.75"}})),
        RequestFor(absl::StrReplaceAll(kGraph, {{"f32", "f16"}})),
        RequestFor(absl::StrReplaceAll(kGraph, {{"[4,", "[5,"}})),
        RequestFor(kGraph, "x86-64-v4")}) {
    const v1::CompileResponse reply = calls_.Compile(request).value();
    EXPECT_FALSE(reply.cache_hit());
    keys.insert(reply.key());
  }
  EXPECT_EQ(keys.size(), 5);
}

TEST_F(ServiceTest, TheBf16TargetHasKernelsOfItsOwnOnlyForBf16Products) {
  const auto key_of = [&](std::string_view dtype, const char* target) {
    const std::string graph = absl::StrCat("input x: ", dtype, "[8, 8]; output y = matmul(x, x)");
    return calls_.Compile(RequestFor(graph, target)).value().key();
  };
  for (const char* dtype : {"f32", "bf16"}) {
    const std::string own = key_of(dtype, "x86-64-v4-bf16");
    EXPECT_EQ(own == key_of(dtype, "x86-64-v4"), dtype == std::string_view("f32"));
  }
}

TEST_F(ServiceTest, AProductForTheBaseTargetServesUntilItsOwnIsWarmed) {
  constexpr std::string_view kProduct = "input x: bf16[8, 8]; output y = matmul(x, x)";
  const std::string base = calls_.Compile(RequestFor(kProduct, "x86-64-v4")).value().digest();
  const v1::CompileRequest request = RequestFor(kProduct, "x86-64-v4-bf16");
  EXPECT_EQ(calls_.Compile(request).value().digest(), base);
  v1::CompileRequest warm_up = request;
  warm_up.set_priority(v1::PRIORITY_WARM_UP);
  const std::string own = calls_.Compile(warm_up).value().digest();
  EXPECT_NE(own, base);
  EXPECT_EQ(calls_.Compile(request).value().digest(), own);
}

TEST_F(ServiceTest, SaysWhichInputsAreAssigned) {
  v1::CompileRequest request = RequestFor("");
  v1::Graph& graph = *request.mutable_graph();
  graph = ToProto(ParseGraph(kGraph).value());
  v1::Graph::Assignment& assignment = *graph.add_assignments();
  assignment.set_input("bias");
  assignment.set_value("b");
  const v1::CompileResponse reply = calls_.Compile(request).value();
  EXPECT_FALSE(reply.inputs(0).assigned());
  EXPECT_TRUE(reply.inputs(1).assigned());
}

TEST_F(ServiceTest, BypassingCompilesAgainToTheSameBytesAndStoresNothing) {
  v1::CompileRequest bypass = RequestFor(kGraph);
  bypass.set_bypass_cache(true);
  const std::string digest = calls_.Compile(bypass).value().digest();
  const v1::CompileResponse stored = calls_.Compile(kGraph).value();
  EXPECT_FALSE(stored.cache_hit());
  EXPECT_EQ(stored.digest(), digest);
  EXPECT_FALSE(calls_.Compile(bypass).value().cache_hit());
  EXPECT_EQ(Compiles(), 3);
}

TEST_F(ServiceTest, AnOmittedArtifactCanBeFetched) {
  v1::CompileRequest request = RequestFor(kGraph);
  request.set_omit_artifact(true);
  const v1::CompileResponse reply = calls_.Compile(request).value();
  EXPECT_TRUE(reply.artifact().empty());
  const std::string artifact = calls_.Fetch(reply.digest()).value().artifact();
  EXPECT_EQ(Sha256Hex(artifact), reply.digest());
  EXPECT_EQ(artifact.size(), reply.artifact_size());
  EXPECT_TRUE(absl::IsNotFound(calls_.Fetch(reply.key()).status()));
  EXPECT_TRUE(absl::IsInvalidArgument(calls_.Fetch("../x").status()));
}

TEST_F(ServiceTest, ABadItemOfABatchFailsAlone) {
  const std::vector<v1::CompileRequest> batch = {
      RequestFor(kGraph), RequestFor("input x: f32[2]\noutput y = frobnicate(x)"),
      RequestFor(kRenamedAndReordered), RequestFor(NumberedGraph(1))};
  const auto replies = calls_.CompileBatch(batch).value();
  ASSERT_EQ(replies.size(), 4);
  std::vector<v1::CompileBatchResponse> by_index(4);
  for (const auto& reply : replies) by_index.at(reply.index()) = reply;
  EXPECT_EQ(by_index[1].error().code(), static_cast<int>(absl::StatusCode::kInvalidArgument));
  EXPECT_TRUE(absl::StrContains(by_index[1].error().message(), "frobnicate"));
  EXPECT_EQ(by_index[0].response().digest(), by_index[2].response().digest());
  for (const int i : {0, 2, 3}) EXPECT_FALSE(by_index[i].response().artifact().empty()) << i;
  EXPECT_EQ(Compiles(), 2);
}

TEST_F(ServiceTest, BatchesFromEmptyToTheLimit) {
  EXPECT_TRUE(calls_.CompileBatch({}).value().empty());
  v1::CompileRequest request = RequestFor(NumberedGraph(0));
  request.set_omit_artifact(true);
  std::vector<v1::CompileRequest> batch(10'000, request);
  const auto replies = calls_.CompileBatch(batch).value();
  std::set<int> answered;
  for (const auto& reply : replies) {
    if (reply.has_response()) answered.insert(static_cast<int>(reply.index()));
  }
  EXPECT_EQ(answered.size(), 10'000);
  batch.push_back(request);
  EXPECT_TRUE(absl::IsResourceExhausted(calls_.CompileBatch(batch).status()));
}

TEST_F(ServiceTest, ExplainShowsStagesAndCachesNothing) {
  const v1::ExplainResponse explained = calls_.Explain(kGraph).value();
  ASSERT_GT(explained.stages_size(), 0);
  EXPECT_FALSE(explained.stages(0).text().empty());
  const v1::CompileResponse compiled = calls_.Compile(kGraph).value();
  EXPECT_FALSE(compiled.cache_hit());
  EXPECT_EQ(compiled.key(), explained.key());
  EXPECT_TRUE(absl::IsInvalidArgument(calls_.Explain("output y = x").status()));
}

TEST_F(ServiceTest, StatusCountsWhatHappened) {
  for (const std::string_view file : {kGraph, kGraph, kGraph, std::string_view("?")}) {
    calls_.Compile(file).IgnoreError();
  }
  const v1::GetStatusResponse status = calls_.Status();
  EXPECT_EQ(status.fingerprint(), CompilerFingerprint());
  EXPECT_EQ(status.pid(), server_.pid());
  EXPECT_EQ(status.targets(0), "x86-64-v3");
  EXPECT_EQ(status.workers().pids_size(), 1);
  EXPECT_EQ(status.cache().keys(), 1);
  EXPECT_EQ(status.requests().hits(), 2);
  EXPECT_EQ(status.requests().misses(), 1);
  EXPECT_EQ(status.requests().failed(), 1);
}

TEST_F(ServiceTest, AnswersHealthChecks) {
  const std::string serving = "\x08\x01";  // Field 1, status: SERVING.
  EXPECT_EQ(calls_.Raw("/grpc.health.v1.Health/Check", "").value(), serving);
  // Field 1, service.
  EXPECT_EQ(calls_.Raw("/grpc.health.v1.Health/Check", "\x0a\x12opkiln.v1.Compiler").value(),
            serving);
}

TEST_F(ServiceTest, DescribesItselfByReflection) {
  const std::string method = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
  // Fields 7, list_services, and 4, file_containing_symbol.
  EXPECT_TRUE(absl::StrContains(calls_.Raw(method, "\x3a\x01*").value(), "opkiln.v1.Compiler"));
  EXPECT_TRUE(absl::StrContains(calls_.Raw(method, "\x22\x12opkiln.v1.Compiler").value(),
                                "CompileBatchRequest"));
}

TEST_F(ServiceTest, RefusesBadGraphsAndNamesTheNode) {
  std::string too_many = "input v0: f32[2]\n";
  for (int i = 1; i <= 10'000; ++i) absl::StrAppend(&too_many, "v", i, " = exp(v", i - 1, ")\n");
  const std::string input = "input x: f32[2, 3]\n";
  const std::vector<std::pair<std::string, std::vector<std::string>>> files = {
      {"", {}},
      {"{\"nodes\": [", {}},
      {"\xff\xfe\x01 binary", {}},
      {input + "output culprit = frobnicate(x)", {"culprit", "frobnicate"}},
      {input + "input w: f32[4]\noutput culprit = x + w", {"culprit", "broadcast", "[2, 3]"}},
      {input + "output culprit: f32[3, 2] = exp(x)", {"culprit", "[3, 2]", "[2, 3]"}},
      {R"({"nodes": [{"name": "culprit", "op": "exp", "operands": ["culprit"]}],
           "outputs": [{"name": "culprit"}]})",
       {"culprit", "cycle"}},
      {"input culprit: f32[2097152, 2097152]\noutput y = exp(culprit)", {"culprit", "2^40"}},
      {too_many + "output y = exp(v10000)", {"10000", "nodes"}},
      {input + "output y = " + std::string(65, '(') + "x" + std::string(65, ')'), {"64"}},
  };
  for (const auto& [file, words] : files) {
    SCOPED_TRACE(file.substr(0, 100));
    ExpectRefused(RequestFor(file), absl::StatusCode::kInvalidArgument, words);
  }
  EXPECT_EQ(Requests("error"), files.size());
  EXPECT_TRUE(calls_.Compile(kGraph).ok());
}

TEST_F(ServiceTest, RefusesBadRequestFields) {
  using enum absl::StatusCode;
  ExpectRefused(RequestFor(kGraph, "z80"), kInvalidArgument, {"z80", "x86-64-v4"});
  ExpectRefused(RequestFor(std::string(17 << 20, ' ')), kResourceExhausted, {"16 MiB"});
  ExpectRefused(RequestFor(std::string(33 << 20, ' ')), kResourceExhausted, {"larger than"});

  v1::CompileRequest request = RequestFor(kGraph);
  request.mutable_file()->set_format(v1::GraphFile::FORMAT_GRAPH_JSON);
  ExpectRefused(request, kInvalidArgument, {"JSON"});
  request.mutable_file()->set_format(static_cast<v1::GraphFile::Format>(77));
  ExpectRefused(request, kInvalidArgument, {"format 77"});
  request.clear_file();
  ExpectRefused(request, kInvalidArgument, {"neither"});

  request = RequestFor(kGraph);
  request.add_abi_versions(99);
  ExpectRefused(request, kFailedPrecondition, {"ABI", "99"});
  request.add_abi_versions(abi::kAbiVersion);
  EXPECT_TRUE(calls_.Compile(request).ok());
}

TEST_F(ServiceTest, RefusesAMessageOfTooManyPartsUnparsed) {
  v1::CompileRequest request = RequestFor(kGraph);
  v1::Graph::Node& node = *request.mutable_graph()->add_nodes();
  for (int i = 0; i < 1 << 20; ++i) node.add_operands();
  ExpectRefused(request, absl::StatusCode::kInvalidArgument, {"1048576 messages, strings"});
}

TEST_F(ServiceTest, RefusesAnAssemblerThatTheClientChose) {
  v1::CompileRequest request = RequestFor(kGraph);
  request.mutable_target()->set_assembler("13.0.88");
  ExpectRefused(request, absl::StatusCode::kInvalidArgument, {"the server's to set"});
}

TEST_F(ServiceTest, RefusesUnknownFields) {
  std::vector<v1::CompileRequest> requests(4, RequestFor(kGraph));
  *requests[3].mutable_graph() = ToProto(ParseGraph(kGraph).value());
  requests[0].mutable_unknown_fields()->AddVarint(900, 1);
  requests[1].mutable_target()->mutable_unknown_fields()->AddVarint(900, 1);
  requests[2].mutable_file()->mutable_unknown_fields()->AddVarint(900, 1);
  requests[3].mutable_graph()->mutable_nodes(0)->mutable_unknown_fields()->AddVarint(900, 1);
  for (const v1::CompileRequest& request : requests) {
    ExpectRefused(request, absl::StatusCode::kInvalidArgument, {"900"});
  }
}

}  // namespace
}  // namespace opkiln
