#include "compiler/ops/registry.h"

#include <fstream>
#include <iterator>
#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "compiler/graph/dimensions.h"
#include "compiler/graph/text.h"
#include "compiler/graph/verify.h"
#include "compiler/ops/apply.h"
#include "compiler/ops/reference.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

TEST(Registry, EveryRowIsCompleteAndItsExampleRuns) {
  for (const Operator& op : AllOperators()) {
    SCOPED_TRACE(op.example);
    EXPECT_EQ(FindOperator(op.signature.name), &op);
    EXPECT_EQ(CheckSignature(op.signature), absl::OkStatus());
    EXPECT_FALSE(op.summary.empty());
    EXPECT_TRUE(absl::StrContains(op.example, op.signature.name + "("));
    const absl::StatusOr<Graph> graph = ParseGraph(op.example);
    EXPECT_EQ(graph.status(), absl::OkStatus());
    if (!graph.ok()) continue;
    EXPECT_EQ(Canonical(Canonical(*graph)), Canonical(*graph));
    DimensionValues values;
    for (const std::string& name : DimensionsOf(*graph)) values[name] = 3;
    const Graph bound = BindDimensions(*graph, values).value();
    EXPECT_EQ(Interpret(bound, RandomInputs(bound, 1)).status(), absl::OkStatus());
  }
}

TEST(Registry, HasEveryPrimitiveThatARequestMayName) {
  for (const OpInfo& info : AllOps()) {
    const bool is_declared = info.kind == OpKind::kSource && info.attributes.empty();
    EXPECT_EQ(FindOperator(info.name) == nullptr, info.internal || is_declared) << info.name;
  }
}

TEST(Registry, TheReferencePageIsCurrent) {
  std::ifstream page("docs/operators.md");
  EXPECT_TRUE(std::string(std::istreambuf_iterator<char>(page), {}) == OperatorReference())
      << "run: ./dev bazel run //compiler/ops:print_reference > docs/operators.md";
}

template <typename T>
T OneOf(std::mt19937_64& random, std::initializer_list<T> choices) {
  return std::data(choices)[random() % choices.size()];
}

Shape AnyShape(std::mt19937_64& random) {
  const Extent n = Extent::Dimension("n");
  return OneOf<Shape>(random, {{},
                               {1},
                               {3},
                               {0},
                               {n},
                               {2, 3},
                               {n, 4},
                               {3, 4},
                               {3, 0},
                               {3, n},
                               {int64_t{1} << 40},
                               {2, 3, 2, 2},
                               {1, 1, 4, 4, 16},
                               Shape(8, 2)});
}

Literal AnyAttribute(const Parameter& parameter, std::mt19937_64& random) {
  const auto integer = [&] {
    return OneOf<int64_t>(
        random, {0, 0, 1, 1, 1, 2, 3, -1, -1, -2, 40, int64_t{1} << 40, INT64_MAX, INT64_MIN});
  };
  if (!parameter.allowed.empty()) return parameter.allowed[random() % parameter.allowed.size()];
  std::vector<int64_t> list(random() % 5);
  for (int64_t& item : list) item = integer();
  switch (parameter.kind) {
    case ParameterKind::kBool:
      return random() % 2;
    case ParameterKind::kFloat:
      return OneOf<Literal>(random, {integer(), 0.5, "nan", "-inf", 1e300});
    case ParameterKind::kWord:
      return OneOf<Literal>(random,
                            {"NHWC", "NC1HWC0", "FRACTAL_Z", "FRACTAL_Z_C04", "FRACTAL_NZ"});
    case ParameterKind::kDType:
      return kDTypes[random() % kDTypes.size()].dtype;
    case ParameterKind::kShape:
      return random() % 2 == 0 ? AnyShape(random) : ShapeOf(list);
    case ParameterKind::kInts:
      return list;
    default:
      return integer();
  }
}

TEST(Registry, AnyArgumentsGiveAValidGraphOrAnErrorThatNamesTheOperator) {
  std::mt19937_64 random(1);
  for (const Operator& op : AllOperators()) {
    for (int round = 0; round < 1000; ++round) {
      GraphBuilder b;
      b.Input("sized", {DType::kF32, {Extent::Dimension("n")}});
      const DType data = kDTypes[random() % kDTypes.size()].dtype;
      OperatorArguments arguments;
      for (const Parameter& parameter : op.signature.parameters) {
        if (!parameter.is_required() && random() % 2 == 0) continue;
        const DType dtype = parameter.kind == ParameterKind::kIndex ? DType::kI32 : data;
        for (int i = parameter.variadic ? 3 : 1; parameter.is_operand() && i > 0; --i) {
          arguments.named.emplace_back(
              parameter.name, b.Input(absl::StrCat(parameter.name, i), {dtype, AnyShape(random)}));
        }
        if (parameter.is_operand()) continue;
        arguments.named.emplace_back(parameter.name, AnyAttribute(parameter, random));
      }
      const absl::StatusOr<std::vector<NodeId>> results = ApplyOperator(b, op, arguments);
      if (!results.ok()) {
        ASSERT_TRUE(Refused(results.status(), op.signature.name));
        continue;
      }
      b.AddOutput("result", results->back());
      ASSERT_EQ(Verify(b.graph()), absl::OkStatus()) << op.signature.name;
    }
  }
}

}  // namespace
}  // namespace opkiln::testing
