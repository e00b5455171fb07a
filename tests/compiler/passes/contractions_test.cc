#include "absl/strings/str_cat.h"
#include "compiler/graph/spelling.h"
#include "compiler/graph/verify.h"
#include "compiler/passes/expand_contractions.h"
#include "compiler/passes/shape_contractions.h"
#include "gmock/gmock.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

Graph ProductOf(std::string_view a, std::string_view b, std::string_view result = "p") {
  return Parsed(absl::StrCat("input a: f32", a, "; input b: f32", b,
                             "; p = contract(a, b, dtype=f32); output y = ", result));
}

// The shapes of the pass's contractions, once it has been checked to keep the graph's values.
std::string ContractionsAfter(Graph (*pass)(const Graph&), const Graph& graph) {
  const Graph after = pass(graph);
  EXPECT_EQ(VerifyAnySize(after), absl::OkStatus());
  const std::vector<Tensor> inputs = RandomInputs(graph, 1);
  EXPECT_EQ(CheckResults(graph, inputs, Interpret(after, inputs).value()), absl::OkStatus());
  std::string shapes;
  for (const Node& node : after.nodes) {
    if (node.op == Op::kContract) shapes += FormatShape(node.type.shape);
  }
  return shapes;
}

TEST(ShapeContractions, SwapsTheOperandsOfAThinOrTransposedResult) {
  EXPECT_EQ(ContractionsAfter(ShapeContractions, ProductOf("[50, 7]", "[7, 2]")), "[2, 50]");
  EXPECT_EQ(
      ContractionsAfter(ShapeContractions, ProductOf("[20, 7]", "[7, 30]", "transpose(f16(p))")),
      "[30, 20]");
}

TEST(ShapeContractions, LeavesAResultThatIsWantedAsItIs) {
  for (const char* result : {"p", "transpose(f16(transpose(p)))", "transpose(p), z = p"})
    EXPECT_EQ(ContractionsAfter(ShapeContractions, ProductOf("[20, 7]", "[7, 30]", result)),
              "[20, 30]");
}

TEST(ShapeContractions, CutsALongDepthIntoPartsAndARest) {
  EXPECT_EQ(ContractionsAfter(ShapeContractions, ProductOf("[3, 4096]", "[4096, 5]")), "[4, 3, 5]");
  EXPECT_EQ(ContractionsAfter(ShapeContractions, ProductOf("[3, 4099]", "[4099, 5]")),
            "[4, 3, 5][3, 5]");
}

TEST(ShapeContractions, MultipliesWhereThereIsNothingToSum) {
  EXPECT_EQ(ContractionsAfter(ShapeContractions, ProductOf("[2, 3, 1]", "[2, 1, 5]")), "");
}

TEST(ExpandContractions, LeavesNoneAndKeepsTheValues) {
  EXPECT_EQ(ContractionsAfter(ExpandContractions, ProductOf("[2, 3, 4, 5]", "[2, 3, 5, 6]")), "");
}

TEST(ExpandContractions, RefusesMoreTermsThanATensorHolds) {
  EXPECT_EQ(CheckExpandable(ProductOf("[8192, 8192]", "[8192, 16384]")), absl::OkStatus());
  EXPECT_THAT(CheckExpandable(ProductOf("[8192, 8193]", "[8193, 16384]")).message(),
              ::testing::HasSubstr("a matrix product has too many terms for this target"));
}

}  // namespace
}  // namespace opkiln::testing
