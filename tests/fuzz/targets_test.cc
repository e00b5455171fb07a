// The fuzz targets without a fuzzer: on whole inputs, and on each with one byte changed or cut.

#include "tests/fuzz/targets.h"

#include <gtest/gtest.h>

#include <string>

#include "abi/artifact_codec.h"
#include "base/file.h"
#include "compiler/compile.h"
#include "compiler/graph/text.h"
#include "compiler/import/graph_proto.h"

namespace opkiln::fuzz {
namespace {

void TryAround(bool (*target)(std::string_view), const std::string& good) {
  ASSERT_TRUE(target(good));
  size_t refused = 0;
  for (size_t i = 0; i < good.size(); ++i) {
    std::string changed = good;
    changed[i] = static_cast<char>(changed[i] ^ (1 << i % 8));
    refused += target(changed) ? 0 : 1;
    target(good.substr(0, i));
  }
  EXPECT_GT(refused, 0);
}

std::string Example(const std::string& name) {
  return ReadFile("examples/" + name, 1 << 20).value();
}

TEST(FuzzTargetTest, TextForm) { TryAround(TextForm, Example("cus_square.okg")); }
TEST(FuzzTargetTest, GraphKernel) { TryAround(GraphKernel, Example("sgd_graph_kernel.json")); }

TEST(FuzzTargetTest, Validator) {
  TryAround(Validator, ToProto(ParseGraph(Example("layer_norm.okg")).value()).SerializeAsString());
}

TEST(FuzzTargetTest, ArtifactLoader) {
  const Graph graph = ParseGraph("input x: f32[n, 8]; output y = reduce_sum(x, axes=[0])").value();
  TryAround(ArtifactLoader,
            abi::EncodeArtifact(Compile(graph, FindTarget("x86-64-v3").value()).value().artifact));
}

}  // namespace
}  // namespace opkiln::fuzz
