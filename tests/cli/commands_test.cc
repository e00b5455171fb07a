#include <array>
#include <vector>

#include "base/sha256.h"
#include "cli/npy.h"
#include "client/runtime/kernel.h"
#include "tests/cli/cli_fixture.h"
#include "tests/support/test_server.h"

namespace opkiln {
namespace {

using testing::IsSubstring;
using Floats = std::vector<float>;

constexpr std::string_view kDouble = "input x: f32[3]\noutput y = x * 2\n";

class CommandsTest : public CliTest {
 protected:
  void SaveNpy(const std::string& path, Floats values) const {
    std::filesystem::create_directories(PathOf(path).parent_path());
    const std::array<int64_t, 1> shape = {std::ssize(values)};
    EXPECT_EQ(cli::WriteNpy(PathOf(path), {values.data(), DType::kF32, shape}), absl::OkStatus());
  }

  Floats LoadNpy(const std::string& path, int64_t size = 3) const {
    Floats values(size);
    EXPECT_EQ(cli::ReadNpy(PathOf(path), {values.data(), DType::kF32, std::array{size}}),
              absl::OkStatus());
    return values;
  }
};

TEST_F(CommandsTest, CompileMissesThenHitsAndSavesTheArtifact) {
  Write("g.okg", kDouble);
  const std::string miss = Succeeds("opkiln compile g.okg --json");
  const std::string hit = Succeeds("cat g.okg | opkiln compile /dev/stdin -o g.kernel --json");
  EXPECT_EQ(JsonField(miss, "cache_hit"), "false");
  EXPECT_EQ(JsonField(hit, "cache_hit"), "true");
  EXPECT_EQ(JsonField(hit, "key"), JsonField(miss, "key"));
  const std::string artifact = Read("g.kernel");
  EXPECT_EQ(JsonField(miss, "digest"), Sha256Hex(artifact));
  EXPECT_EQ(JsonField(miss, "bytes"), std::to_string(artifact.size()));
  EXPECT_TRUE(runtime::Kernel::Load(artifact).ok());
}

TEST_F(CommandsTest, AscendKernelsAreWarmedExplainedAndSimulated) {
  Write("g.okg", "input x: f32[1000000]\noutput y = x + x\n");
  EXPECT_EQ(
      JsonField(Succeeds("opkiln warm g.okg --target ascend-910b,ascend-910b3 --json"), "compiled"),
      "2");
  EXPECT_EQ(JsonField(Succeeds("opkiln compile g.okg --target ascend-910b --code g.cpp --json"),
                      "cache_hit"),
            "true");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "TADD(", Read("g.cpp"));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "load slot 1",
                      Succeeds("opkiln explain g.okg --target ascend-910b"));
  const std::string report = Succeeds("opkiln run g.okg --check --target ascend-910b3");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "4000000 bytes loaded, 4000000 stored", report);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "40 cores\nok", report);
  Fails("opkiln bench g.okg --target ascend-910b", 1, "only simulated");
  Write("wide.okg", "input x: f64[8]\noutput y = x + x\n");
  Fails("opkiln compile wide.okg --target ascend-910b", 1, "ascend-910b has no f64");
}

TEST_F(CommandsTest, OneDynamicKernelTakesItsSizesFromFilesOrFlags) {
  Write("g.okg", "input x: f32[n]\noutput y = x * n\n");
  SaveNpy("two/x.npy", {1, 2});
  SaveNpy("three/x.npy", {1, 2, 3});
  Succeeds(
      "opkiln run g.okg --inputs two --outputs a && opkiln run g.okg --inputs three --outputs b");
  EXPECT_EQ(LoadNpy("a/y.npy", 2), (Floats{2, 4}));
  EXPECT_EQ(LoadNpy("b/y.npy", 3), (Floats{3, 6, 9}));
  Succeeds("opkiln run --dim n=70 g.okg --check --outputs c && opkiln run g.okg --check");
  EXPECT_EQ(LoadNpy("c/y.npy", 70).size(), 70);
  EXPECT_EQ(JsonField(Succeeds("opkiln status --json"), "compiles"), "1");
  Fails("opkiln run g.okg --check --dim m=3", 1, "no dimension 'm'; it has n");
  Fails("opkiln run g.okg --inputs two --outputs a --dim n=3", 1,
        "holds f32[2], but the graph takes f32[3]");
}

TEST_F(CommandsTest, AStridedInputIsReadFromADenseFile) {
  SaveNpy("in/x.npy", {1, 2, 3});
  Write("apart.okg", "input x: f32[3] strides [5]\noutput y = x * 2\n");
  Succeeds("opkiln run apart.okg --inputs in --outputs out --check");
  EXPECT_EQ(LoadNpy("out/y.npy"), (Floats{2, 4, 6}));
  Write("same.okg", "input x: f32[3] strides [0]\noutput y = x * 2\n");
  Fails("opkiln run same.okg --inputs in --outputs out", 1, "put in one place");
}

TEST_F(CommandsTest, ATileIsPartOfTheKey) {
  Write("g.okg", "input x: f32[10, 100]\noutput y = x * 2\n");
  EXPECT_NE(JsonField(Succeeds("opkiln compile g.okg --json"), "key"),
            JsonField(Succeeds("opkiln compile --tile 4,32 g.okg --json"), "key"));
  Succeeds("opkiln run g.okg --tile 4,32 --check");
  Fails("opkiln compile g.okg --tile 4,7", 1, "the tile [4, 7] does not fit axis 1");
}

TEST_F(CommandsTest, EachTargetHasItsOwnKeyAndHostIsOneOfThem) {
  Write("g.okg", kDouble);
  EXPECT_NE(JsonField(Succeeds("opkiln compile g.okg --json --target x86-64-v3"), "key"),
            JsonField(Succeeds("opkiln compile g.okg --json --target X86-64-V4"), "key"));
  EXPECT_EQ(JsonField(Succeeds("opkiln compile g.okg --json"), "cache_hit"), "true");
}

TEST_F(CommandsTest, ARenamedAndReorderedGraphHitsAndGivesItsOwnValues) {
  Write("first.okg",
        "input a, b, c: f32[3]\noutput d = a - b\noutput s = reduce_sum(a * c, axes=[0])\n"
        "assign c = c + b\n");
  Write("second.okg",
        "input r, q, p: f32[3]\nt = reduce_sum(p * r, axes=[0])\nassign r = r + q\n"
        "output total = t\noutput gap = p - q\n");
  for (const char* name : {"in/a.npy", "in/p.npy"}) SaveNpy(name, {5, 7, 9});
  for (const char* name : {"in/b.npy", "in/q.npy"}) SaveNpy(name, {1, 2, 3});
  for (const char* name : {"in/c.npy", "in/r.npy"}) SaveNpy(name, {10, 20, 30});
  EXPECT_EQ(Succeeds("opkiln run first.okg --inputs in --outputs new/out"), "");
  Succeeds("opkiln run second.okg --inputs in --outputs new/out --check");

  EXPECT_EQ(JsonField(Succeeds("opkiln status --json"), "compiles"), "1");
  EXPECT_EQ(Succeeds("cd new/out && echo $(ls -A)"), "c.npy d.npy gap.npy r.npy s.npy total.npy\n");
  for (const char* name : {"new/out/d.npy", "new/out/gap.npy"}) {
    EXPECT_EQ(LoadNpy(name), (Floats{4, 5, 6}));
  }
  for (const char* name : {"new/out/s.npy", "new/out/total.npy"}) {
    EXPECT_EQ(LoadNpy(name, 1), Floats{460});
  }
  for (const char* name : {"new/out/c.npy", "new/out/r.npy"}) {
    EXPECT_EQ(LoadNpy(name), (Floats{11, 22, 33}));
  }
  EXPECT_EQ(LoadNpy("in/c.npy"), (Floats{10, 20, 30}));
}

TEST_F(CommandsTest, TensorNamesStayInsideTheFolders) {
  Write("g.json", R"({"inputs": [{"name": "../x", "type": {"dtype": "f32", "shape": [3]}}],
                      "nodes": [{"name": "../y", "op": "neg", "operands": ["../x"]}],
                      "outputs": [{"name": "../y"}]})");
  SaveNpy("in/..%2Fx.npy", {1, 2, 3});
  Succeeds("opkiln run g.json --inputs in --outputs out");
  EXPECT_EQ(LoadNpy("out/..%2Fy.npy"), (Floats{-1, -2, -3}));
  EXPECT_FALSE(exists(PathOf("y.npy")));
}

TEST_F(CommandsTest, EveryExamplePassesItsCheck) {
  const std::string out = Succeeds(
      R"(for f in "$ROOT"/examples/*.okg "$ROOT"/examples/*.json; do
           opkiln run "$f" --check || exit
         done)");
  EXPECT_PRED_FORMAT2(IsSubstring, "agrees with the reference", out);
  EXPECT_EQ(Succeeds(R"("$ROOT"/examples/cpp/first_kernel)"), "3 7\n");
}

TEST_F(CommandsTest, OpsListsTheOperators) {
  EXPECT_PRED_FORMAT2(IsSubstring, "\n  tile(x, tiles: extent, axis: int = 1)\n",
                      Succeeds("opkiln ops"));
  const std::string json = Succeeds("opkiln ops --json");
  EXPECT_TRUE(json.starts_with(R"([{"name":"neg",)") && json.ends_with("}]\n")) << json;
  EXPECT_PRED_FORMAT2(IsSubstring, R"("results":["min_up","max_up"])", json);
}

TEST_F(CommandsTest, ResultsAreTheSameBytesForAnyThreadCount) {
  Write("g.okg",
        "input x: f32[1001, 333]\noutput all = reduce_sum(exp(x), axes=[0, 1])\n"
        "output columns = reduce_sum(x, axes=[0])\n");
  Succeeds("for n in 1 2 7; do opkiln run g.okg --check --threads $n --outputs $n || exit; done");
  for (const std::string file : {"/all.npy", "/columns.npy"}) {
    EXPECT_EQ(Read("2" + file), Read("1" + file));
    EXPECT_EQ(Read("7" + file), Read("1" + file));
  }
}

TEST_F(CommandsTest, WarmGoesOnPastBadFiles) {
  Write("graphs/a.okg", kDouble);
  Write("graphs/deep/b.OKG", "input x: f32[3]\noutput y = x * 3\n");
  Write("graphs/same.okg", kDouble);
  Write("graphs/bad.json", "{");
  Write("graphs/README", "not a graph");
  Write("graphs/.hidden/c.json", "not a graph");
  const Outcome outcome = Shell("opkiln warm graphs absent.okg --json");
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_EQ(outcome.out, "{\"compiled\":2,\"cached\":1,\"failed\":2}\n");
  EXPECT_PRED_FORMAT2(IsSubstring, "graphs/bad.json: ", outcome.err);
  EXPECT_PRED_FORMAT2(IsSubstring, "cannot read absent.okg", outcome.err);

  EXPECT_EQ(Succeeds("opkiln warm graphs/a.okg graphs/deep --json"),
            "{\"compiled\":0,\"cached\":2,\"failed\":0}\n");
  Fails("mkdir empty && opkiln warm empty", 1, "holds no graph files");
}

TEST_F(CommandsTest, BenchReallyCompilesAndCountsTheBytesMoved) {
  Write("g.okg", "input x: f32[1000]\nassign x = x * 1e10\n");  // It drifts to infinity.
  Succeeds("opkiln compile g.okg");
  const std::string report = Succeeds("opkiln bench g.okg --json");
  EXPECT_GT(std::stod(JsonField(report, "compile_ms")), 0);
  EXPECT_NEAR(std::stod(JsonField(report, "gb_per_s")) * std::stod(JsonField(report, "run_ms")),
              8000 / 1e6, 1e-9);
  const std::string status = Succeeds("opkiln status --json");
  EXPECT_EQ(JsonField(status, "hits"), "0");
  EXPECT_EQ(JsonField(status, "compiles"), "5");
}

TEST_F(CommandsTest, ExplainShowsTheKeyAndTheAssembly) {
  Write("g.okg", "input x: f32[1000]\noutput y = sqrt(x)\n");
  const std::string text = Succeeds("opkiln explain g.okg --target x86-64-v3");
  const std::string compiled = Succeeds("opkiln compile g.okg --target x86-64-v3 --json");
  EXPECT_PRED_FORMAT2(IsSubstring, JsonField(compiled, "key"), text);
  EXPECT_PRED_FORMAT2(IsSubstring, "vsqrtps", text);
}

TEST_F(CommandsTest, BadUsageExitsWithTwoAndStartsNoServer) {
  Fails("opkiln", 2, "compile");
  Fails("opkiln frobnicate", 2, "frobnicate");
  Fails("opkiln compile", 2, "FILE");
  Fails("opkiln run g.okg", 2, "--outputs DIR or --check");
  Fails("opkiln bench g.okg --threads 0", 2, "--threads");
  EXPECT_PRED_FORMAT2(IsSubstring, "--inputs", Succeeds("opkiln run --help"));
  EXPECT_FALSE(exists(PathOf("home")));
}

TEST_F(CommandsTest, BadInputExitsWithOneAndSaysWhatToFix) {
  Write("g.okg", kDouble);
  Write("op.okg", "input x: f32[3]\noutput y = frobnicate(x)\n");
  Write("zero.okg", "input n: i32[3]\noutput y = n / (n - n)\n");
  Write("vast.okg", "input x: f64[1048576, 1048576]\noutput y = -x\n");
  SaveNpy("in/x.npy", {1, 2});
  Fails("opkiln compile absent.okg", 1, "cannot read absent.okg");
  Fails("opkiln compile in", 1, "Is a directory");
  Fails("opkiln compile /dev/zero", 1, "16 MiB");
  Fails("opkiln compile op.okg", 1, "opkiln: op.okg: ");
  Fails("opkiln compile g.okg --target pdp-11", 1, "x86-64-v3");
  Fails("opkiln bench g.okg --target ascend-1", 1, "ascend-910b3");
  Fails("opkiln compile g.okg -o absent/g.kernel", 1, "cannot write absent/g.kernel");
  Fails("opkiln compile g.okg >/dev/full", 1, "cannot write to standard output");
  Fails("opkiln run g.okg --outputs out", 1, "--inputs");
  Fails("opkiln run g.okg --inputs . --outputs out", 1, "cannot read ./x.npy");
  Fails("opkiln run g.okg --inputs in --outputs out", 1,
        "in/x.npy holds f32[2], but the graph takes f32[3]");
  Fails("opkiln run zero.okg --check --outputs out", 1, "division by zero");
  Fails("opkiln run vast.okg --check", 1, "GB of memory");
  EXPECT_FALSE(exists(PathOf("out")));
}

TEST_F(CommandsTest, UsesANamedServerAndNeverStartsItsOwn) {
  Write("g.okg", kDouble);
  TestServer server;
  Succeeds("opkiln run g.okg --check --server " + server.address());
  const std::string status =
      Succeeds("OPKILN_SERVER=" + server.address() + " opkiln status --json");
  EXPECT_EQ(JsonField(status, "pid"), std::to_string(server.pid()));
  EXPECT_EQ(JsonField(status, "compiles"), "1");
  EXPECT_EQ(Shell("opkiln stop --server " + server.address()).exit_code, 1);
  Succeeds("opkiln --server unix:absent.sock compile g.okg");  // From the node-local cache.
  Fails("OPKILN_LOCAL_CACHE_MIB=0 opkiln --server unix:absent.sock compile g.okg", 1,
        "the server at unix:absent.sock");
  Fails("OPKILN_LOCAL_CACHE_MIB=1G opkiln compile g.okg", 1, "OPKILN_LOCAL_CACHE_MIB");
  EXPECT_FALSE(exists(PathOf("home/server.log")));
}

}  // namespace
}  // namespace opkiln
