#include "compiler/import/import.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/text.h"
#include "compiler/import/graph_proto.h"
#include "google/protobuf/util/json_util.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

std::vector<std::string> Examples() {
  std::vector<std::string> texts;
  for (const auto& entry : std::filesystem::directory_iterator("examples")) {
    std::ifstream file(entry.path());
    texts.emplace_back(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
  }
  std::ranges::sort(texts);
  return texts;
}

TEST(Import, ExamplesGiveOneKeyHoweverTheyAreSaved) {
  ASSERT_GE(Examples().size(), 7);
  for (const std::string& text : Examples()) {
    const std::string saved =
        "\xEF\xBB\xBF\r\n" +
        absl::StrReplaceAll(text, {{"\n", " \r\n"}, {"f32", "F32"}, {"float32", "FLOAT32"}});
    EXPECT_EQ(Canonical(ImportGraph(saved).value()), Canonical(ImportGraph(text).value()));
  }
}

TEST(Import, DamagedRequestsGiveAGraphOrAPrintableError) {
  std::vector<std::string> requests = Examples();
  requests.push_back(ToProto(TinyGraph(1)).SerializeAsString());
  std::mt19937_64 random(1);
  for (const std::string& request : requests) {
    for (int round = 0; round < 1000; ++round) {
      std::string bytes = request;
      const size_t at = random() % bytes.size();
      if (round % 3 == 0) bytes[at] = static_cast<char>(random());
      if (round % 3 == 1) bytes.erase(at, random() % 40);
      if (round % 3 == 2)
        bytes.insert(at, request.substr(random() % request.size(), random() % 40));
      const absl::StatusOr<Graph> graph = ImportGraph(bytes);
      if (graph.ok()) {
        ASSERT_TRUE(ImportGraph(Canonical(*graph)).ok()) << bytes;
      } else {
        ASSERT_TRUE(std::ranges::all_of(graph.status().message(), absl::ascii_isprint));
      }
    }
  }
}

TEST(Import, RefusesWhatIsNoGraph) {
  using namespace std::string_literals;
  const std::vector<std::pair<std::string, std::string_view>> cases = {
      {" \r\n", "the request is empty"},
      {"\xFF\xFE{\0}\0"s, "UTF-16"},
      {"\0i\0n\0p"s, "UTF-16"},
      {"\x7F"
       "ELF\2\1",
       "not a Graph message (read as binary"},
      {"{\"inputs\": [,]}", "malformed JSON: parse error at line 1, column 13"},
      {R"({"inputs": [{"type": {"shape": [null, 4]}}]})", "the list 'shape' holds null"},
      {"[]", "must be a JSON object, not array"},
      {"{\"nodez\": []}", "nodez"},
      {"{\"op_desc\": " + std::string(64, '['), "limit of 64 levels"},
      {std::string(kMaxRequestBytes + 1, ' '), "limit of 16 MiB"},
  };
  for (const auto& [bytes, message] : cases) {
    EXPECT_TRUE(Refused(ImportGraph(bytes).status(), message));
  }
  EXPECT_TRUE(Refused(ImportGraph("{}", GraphFormat::kGraphKernel).status(), "'op_desc'"));
  EXPECT_TRUE(Refused(ImportGraph("{}", GraphFormat::kText).status(), "line 1, column 1"));
}

TEST(GraphMessage, SurvivesEveryEncodingWithNodesInAnyOrder) {
  std::mt19937_64 random(1);
  for (uint64_t seed = 0; seed < 500; ++seed) {
    const Graph graph = TinyGraph(seed);
    v1::Graph message = ToProto(graph);
    ASSERT_EQ(PrintGraph(FromProto(message).value()), PrintGraph(graph));
    std::shuffle(message.mutable_nodes()->begin(), message.mutable_nodes()->end(), random);
    std::string json;
    ASSERT_TRUE(google::protobuf::util::MessageToJsonString(message, &json).ok());
    ASSERT_EQ(Canonical(ImportGraph(json).value()), Canonical(graph));
    ASSERT_EQ(Canonical(ImportGraph(message.SerializeAsString()).value()), Canonical(graph));
  }
}

TEST(GraphMessage, HoldsEveryExample) {
  for (const std::string& text : Examples()) {
    const Graph graph = ImportGraph(text).value();
    EXPECT_EQ(Canonical(FromProto(ToProto(graph)).value()), Canonical(graph));
  }
  const Graph graph = Parsed("input x: f32[n, 2] strides [row, 1]; output y = x * [nan, -0]");
  EXPECT_EQ(PrintGraph(FromProto(ToProto(graph)).value()), PrintGraph(graph));
}

TEST(GraphMessage, SaysWhatTheTextFormDoes) {
  const absl::StatusOr<Graph> graph = ImportGraph(R"({
    "operators": [{
      "name": "Halves", "fusion": "OPAQUE", "outputs": ["a", "b"],
      "inputs": [{"name": "x", "shape": {"values": ["n", "c"]}}, {"name": "top", "optional": true}],
      "attributes": [{"name": "k", "type": "float", "default_value": {"int_value": 2}},
                     {"name": "along", "type": "int", "allowed": ["0", "1"]}],
      "rows": [{"inputs": [{"dtype": "f16", "layout": "FRACTAL_NZ"}, {"dtype": "f16"}],
                "outputs": [{"dtype": "f16"}, {"dtype": "f16"}]}],
      "body": [
        {"op": "split", "operands": ["r"], "results": ["a", "b"],
         "attributes": {"count": {"int_value": 2}, "axis": {"parameter": "along"}}},
        {"name": "r", "op": "reshape", "operands": ["c1"],
         "attributes": {"shape": {"strings": {"values": ["c", "n"]}}}},
        {"name": "c1", "op": "clip", "operands": ["m", "", "top"]},
        {"name": "m", "op": "mul", "operands": ["x", "k"]}]}],
    "inputs": [
      {"name": "x", "type": {"dtype": "f16", "extents": ["16*rows", "6"]}, "layout": "FRACTAL_NZ"}],
    "nodes": [{"op": "Halves", "operands": ["x"], "results": ["p", "q"],
               "attributes": {"along": {"int_value": 0}, "top": {"float_value": 0.5}}}],
    "outputs": [{"name": "p", "layout": "FRACTAL_NZ"}, {"name": "q"}]})");
  ASSERT_EQ(graph.status(), absl::OkStatus());
  EXPECT_EQ(Canonical(*graph), Canonical(R"(
      operator Halves(x: [n, c], top?, k: float = 2, along: int) -> a, b {
        fusion OPAQUE
        a, b = split(reshape(clip(x * k, hi=top), [c, n]), 2, along)
      }
      input x: f16[16 * rows, 6] as FRACTAL_NZ
      output p as FRACTAL_NZ, q = Halves(x, 0.5, along=0))"));
}

TEST(GraphMessage, ALongChainMayComeBackwards) {
  std::string text = "input x: i32; output y = x";
  for (size_t i = 1; i < kMaxNodes; ++i) text += " + x";
  v1::Graph message = ToProto(Parsed(text));
  std::reverse(message.mutable_nodes()->begin(), message.mutable_nodes()->end());
  EXPECT_EQ(Evaluated(FromProto(message).value(), {{1}}), "10000");
  message.add_nodes();
  EXPECT_TRUE(Refused(FromProto(message).status(), "10001 nodes are over the limit"));
}

TEST(GraphMessage, RefusesUnknownFieldsAtAnyDepth) {
  v1::Graph message = ToProto(Parsed("input x: f32; output x"));
  message.mutable_inputs(0)->mutable_type()->mutable_unknown_fields()->AddVarint(77, 1);
  EXPECT_TRUE(Refused(ImportGraph(message.SerializeAsString()).status(),
                      "Graph.Type has the unknown field 77"));
}

TEST(GraphMessage, ErrorsNameTheNodeAndTheRule) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases = {
      {"'op': 'exp', 'operands': ['y']", "node 'y': is in a cycle"},
      {"'op': 'exp', 'operands': ['z']}, {'name': 'z', 'op': 'exp', 'operands': ['y']",
       "node 'z': is in a cycle: it needs 'y'"},
      {"'op': 'exp', 'operands': ['q']", "node 'y': no input or node is named 'q'"},
      {"'op': 'frob', 'operands': ['x']", "node 'y': unknown operator 'frob'"},
      {"'op': 'input'", "node 'y': unknown operator 'input'"},
      {"'op': 'exp', 'operands': ['x'], 'type': {'dtype': 'f32', 'shape': [3]}",
       "node 'y': declared as f32[3], but the result is f32[2]"},
      {"'op': 'exp', 'operands': ['x'], 'axes': {}", "has no attribute 'axes'"},
      {"'op': 'exp', 'operands': ['x'], 'int_value': 1", "only a constant has a value"},
      {"'op': 'cast', 'operands': ['x']", "cast: needs the attribute 'dtype'"},
      {"'op': 'constant', 'type': {'dtype': 'u8'}", "needs a value"},
      {"'op': 'constant', 'type': {'dtype': 'u8'}, 'int_value': -1", "out of the range of u8"},
      {"'op': 'split', 'operands': ['x'], 'attributes': {'count': {'int_value': 2}}",
       "split has 2 results"},
      {"'op': 'cumsum', 'operands': ['x'], 'attributes': {'axis': {'parameter': 'x'}}",
       "'x' is no parameter"},
      {"'op': 'exp'}, {'name': 'x'", "'x' is defined twice"},
  };
  for (const auto& [node, message] : cases) {
    const std::string json = absl::StrCat(
        "{'inputs': [{'name': 'x', 'type': {'dtype': 'f32', 'shape': [2]}}], "
        "'outputs': [{'name': 'y'}], 'nodes': [{'name': 'y', ",
        node, "}]}");
    EXPECT_TRUE(Refused(ImportGraph(absl::StrReplaceAll(json, {{"'", "\""}})).status(), message));
  }
}

}  // namespace
}  // namespace opkiln::testing
