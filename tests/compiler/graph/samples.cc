#include "tests/compiler/graph/samples.h"

#include <array>
#include <limits>
#include <random>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "compiler/graph/builder.h"
#include "compiler/graph/canonical.h"
#include "compiler/graph/infer.h"
#include "compiler/graph/number.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/spelling.h"
#include "compiler/graph/text.h"
#include "compiler/graph/verify.h"
#include "compiler/interpreter/element.h"

namespace opkiln::testing {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr auto kEdges = std::to_array<double>(
    {0, -0.0, 1, -1, 2, 3, 0.5, -0.5, 1.5, kInf, -kInf, kNan, 1e-40, 1e-20, 88.7, 65504, -3e38});

template <typename Range>
auto OneOf(const Range& choices, std::mt19937_64& random) {
  return choices[random() % choices.size()];
}

// Often ill-typed.
Node AnyNode(const Graph& graph, std::mt19937_64& random) {
  const std::vector<Shape> shapes = {{}, {3}, {2, 1}, {2, 3}, {3, 2}, {6}, {2, 2, 3}, {0, 3}};
  const OpInfo info = OneOf(AllOps().subspan(1), random);
  Node node = {.op = info.op, .type = {OneOf(kDTypes, random).dtype, OneOf(shapes, random)}};
  const int arity = info.arity == kVariadic ? 2 : info.arity;
  for (int i = 0; i < arity; ++i) {
    node.operands.push_back(static_cast<NodeId>(random() % graph.nodes.size()));
  }
  const int rank = info.arity == 0 ? 0 : std::ssize(graph.nodes[node.operands[0]].type.shape);
  std::vector<int>& axes = node.attributes.axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (info.Takes(Attribute::kAxes) && random() % 2 == 0) axes.push_back(axis);
    if (info.Takes(Attribute::kPermutation))
      axes.insert(axes.begin() + random() % (axis + 1), axis);
  }
  if (info.Takes(Attribute::kAxis)) axes = {static_cast<int>(random() % 2)};
  if (info.Takes(Attribute::kLength)) node.attributes.length = static_cast<int64_t>(random() % 4);
  if (info.Takes(Attribute::kStart)) node.attributes.start = static_cast<int64_t>(random() % 4) - 1;
  if (info.Takes(Attribute::kStep)) node.attributes.step = OneOf(std::array{1, 1, 2, -1}, random);
  node.attributes.keep_dims = info.Takes(Attribute::kKeepDims) && random() % 2 == 0;
  if (info.op == Op::kConstant) {
    node.type.dtype = OneOf(graph.nodes, random).type.dtype;
    node.attributes.value = ScalarOf(node.type.dtype, OneOf(kEdges, random));
  }
  return node;
}

}  // namespace

Graph Parsed(std::string_view text) {
  absl::StatusOr<Graph> graph = ParseGraph(text);
  CHECK_OK(graph.status()) << text;
  return *std::move(graph);
}

std::string Canonical(const Graph& graph) {
  EXPECT_EQ(VerifyAnySize(graph), absl::OkStatus());
  return Canonicalize(graph).bytes;
}

std::string Canonical(std::string_view text) { return Canonical(Parsed(text)); }

Graph TinyGraph(uint64_t seed) {
  std::mt19937_64 random(seed);
  GraphBuilder b;
  const DType dtype = random() % 2 == 0 ? DType::kF32 : OneOf(kDTypes, random).dtype;
  const size_t inputs = 1 + random() % 5;
  for (size_t i = 0; i < inputs; ++i) b.Input(absl::StrCat("in", i), {dtype, {2, 3}});
  b.Literal(dtype, OneOf(kEdges, random));
  const size_t nodes = inputs + 2 + random() % 24;
  while (b.graph().nodes.size() < nodes) {
    Node node = AnyNode(b.graph(), random);
    if (!InfoOf(node.op).internal && node.op != Op::kTable && InferType(node, b.graph().nodes).ok())
      b.Add(std::move(node));
  }
  const auto any_id = [&] { return static_cast<NodeId>(random() % nodes); };
  b.AddOutput("last", static_cast<NodeId>(nodes - 1));
  for (size_t i = random() % 6; i > 0; --i) b.AddOutput(absl::StrCat("out", i), any_id());
  for (const NodeId input : b.graph().inputs) {
    if (const NodeId value = any_id(); b.type(value) == b.type(input)) b.Assign(input, value);
  }
  return std::move(b).Build().value();
}

std::vector<Tensor> EdgeInputs(const Graph& graph, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<Tensor> inputs = RandomInputs(graph, seed);
  for (auto& [type, bytes, strides] : inputs) {
    for (int64_t i = 0; i < ElementCount(type.shape).value(); ++i) {
      const Element edge = Element::Of(ScalarOf(type.dtype, OneOf(kEdges, random)));
      if (random() % 3 == 0) StoreElement(type.dtype, edge, bytes.data(), i);
    }
  }
  return inputs;
}

Tensor TensorOf(const TensorType& type, const std::vector<double>& values) {
  Tensor tensor = {type, std::vector<std::byte>(values.size() * ByteWidth(type.dtype))};
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    StoreElement(type.dtype, Element::Of(ScalarOf(type.dtype, values[i])), tensor.bytes.data(), i);
  }
  return tensor;
}

std::vector<double> ValuesOf(const Tensor& tensor) {
  const DType dtype = tensor.type.dtype;
  std::vector<double> values(tensor.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const Element element = LoadElement(dtype, tensor.bytes.data(), i);
    values[i] = Evaluate({Op::kCast, dtype, DType::kF64}, {element}).real();
  }
  return values;
}

std::string Spelt(const std::vector<Tensor>& tensors) {
  std::string text;
  for (const auto& [type, bytes, strides] : tensors) {
    if (&type != &tensors[0].type) text += " |";
    for (int64_t i = 0; i < ElementCount(type.shape).value(); ++i) {
      const Scalar value = LoadElement(type.dtype, bytes.data(), i).ToScalar(type.dtype);
      absl::StrAppend(&text, text.empty() ? "" : " ", FormatScalar(value, type.dtype));
    }
  }
  return text;
}

std::string Evaluated(const Graph& graph, const std::vector<std::vector<double>>& inputs,
                      Precision precision) {
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < inputs.size(); ++i) {
    tensors.push_back(TensorOf(graph.nodes[graph.inputs.at(i)].type, inputs[i]));
  }
  const absl::StatusOr<std::vector<Tensor>> results = Interpret(graph, tensors, precision);
  return results.ok() ? Spelt(*results) : std::string(results.status().message());
}

::testing::AssertionResult Refused(const absl::Status& status, std::string_view part) {
  if (absl::IsInvalidArgument(status) && absl::StrContains(status.message(), part)) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << status.ToString() << "\nlacks: " << part;
}

}  // namespace opkiln::testing
