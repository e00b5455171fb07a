#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/import/import.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

using Strings = std::vector<std::string>;

std::string Desc(std::string_view name, std::string_view shape, std::string_view dtype = "float32",
                 std::string_view more = "") {
  return absl::StrCat(R"({"name": "x", "tensor_name": ")", name, R"(", "shape": )", shape,
                      R"(, "data_type": ")", dtype, "\"", more, "}");
}

std::string Literal(std::string_view value, std::string_view dtype = "float32",
                    std::string_view shape = "[1]") {
  return Desc("literal", shape, dtype, absl::StrCat(R"(, "value": )", value));
}

std::string Attr(std::string_view name, std::string_view value) {
  return absl::StrCat(R"([{"name": ")", name, R"(", "value": )", value, "}]");
}

std::string Groups(const Strings& tensors) {
  return tensors.empty() ? "null" : absl::StrCat("[[", absl::StrJoin(tensors, "], ["), "]]");
}

std::string Call(std::string_view name, const Strings& operands, std::string_view result,
                 std::string_view attr = "null") {
  return absl::StrCat(R"({"name": ")", name, R"(", "input_desc": )", Groups(operands),
                      R"(, "output_desc": [)", result, R"(], "attr": )", attr, "}");
}

absl::StatusOr<Graph> Imported(const Strings& inputs, const Strings& ops, const Strings& outputs) {
  return ImportGraph(absl::StrCat(R"({"input_desc": )", Groups(inputs), R"(, "op_desc": [)",
                                  absl::StrJoin(ops, ", "), R"(], "output_desc": [)",
                                  absl::StrJoin(outputs, ", "), "]}"));
}

struct OneOp {
  std::string_view name;
  Strings operands;
  std::string result;
  std::string_view expected;
  std::string attr = "null";
};

std::string X() { return Desc("x", "[2, 2]"); }

absl::StatusOr<Graph> Imported(const OneOp& op) {
  return Imported({X()}, {Call(op.name, op.operands, op.result, op.attr)}, {op.result});
}

TEST(GraphKernel, OpsHaveTheirMeaning) {
  const std::string x = X();
  const std::string y = Desc("y", "[2, 2]");
  const std::string pair = Desc("y", "[2]");
  const std::string one = Desc("y", "[1]");
  const std::vector<OneOp> cases = {
      {"TensorAdd", {Literal("0"), x}, y, "0 -2 3 4", "{}"},
      {"AddN", {absl::StrCat(x, ", ", x, ", ", x)}, y, "0 -6 9 12"},
      {"Minimum", {x, Literal("\"-inf\"")}, y, "-inf -inf -inf -inf"},
      {"Less", {x, Literal("3")}, y, "1 1 0 0"},
      {"LogicalNot", {x}, y, "1 0 0 0"},
      {"Select", {x, x, Literal("7")}, y, "7 -2 3 4"},
      {"SelectGT", {x, Literal("0"), x, Literal("7")}, y, "7 7 3 4"},
      {"SelectLT", {x, Literal("0"), x, Literal("7")}, y, "7 -2 7 7"},
      {"Pow", {Literal("-3", "int32"), Literal("5", "int32")}, Desc("y", "[1]", "int32"), "-243"},
      {"Cast", {x, Literal("45", "int64")}, Desc("y", "[2, 2]", "bfloat16"), "0 -2 3 4"},
      {"BroadcastTo", {Literal("1e30", "float16")}, Desc("y", "[2]", "float16"), "inf inf"},
      {"Reshape", {x, Literal("9876", "int64", "[0]")}, Desc("y", "[4]"), "0 -2 3 4"},
      {"ExpandDims", {x}, Desc("y", "[2, 1, 2]"), "0 -2 3 4", Attr("axis", "1")},
      {"EquivFormat", {x}, y, "0 -2 3 4"},
      {"Transpose", {x}, y, "0 3 -2 4", Attr("perm", "[1, 0]")},
      {"Transpose", {x, Literal("[1, 0]", "int64", "[2]")}, y, "0 3 -2 4"},
      {"Tile",
       {x},
       Desc("y", "[2, 2, 4]"),
       "0 -2 0 -2 3 4 3 4 0 -2 0 -2 3 4 3 4",
       Attr("multiples", "[2, 1, 2]")},
      {"ReduceSum", {x}, one, "5", Attr("axis", "[]")},
      {"ReduceSum", {x}, Desc("y", "[]"), "5", Attr("axis", "[1, 0]")},
      {"ReduceMean", {x}, Desc("y", "[2, 1]"), "-1 3.5", Attr("axis", "-1")},
      {"ReduceProd", {x, Literal("0", "int64")}, pair, "0 -8"},
      {"ReduceMin", {x, Literal("[1]", "int64")}, pair, "-2 3"},
      {"ReduceAll", {x}, Desc("y", "[2]", "bool"), "false true", Attr("axis", "1")},
      {"ElemAny", {x}, one, "1"},
      {"ElemAny", {Literal("-1")}, one, "0"},
  };
  for (const OneOp& op : cases) {
    const absl::StatusOr<Graph> graph = Imported(op);
    ASSERT_TRUE(graph.ok()) << graph.status();
    EXPECT_EQ(Evaluated(*graph, {{0, -2, 3, 4}}), op.expected) << op.name;
  }
}

TEST(GraphKernel, ErrorsNameTheOpAndTheRule) {
  const std::string x = X();
  const std::string y = Desc("y", "[2, 2]");
  const std::string blocked =
      Desc("z", "[1, 1, 2, 2]", "float32", R"(, "value": 1, "format": "FRACTAL_NZ")");
  const std::vector<OneOp> cases = {
      {"MatMul", {x, x}, y, "node 'y' ('MatMul'): unsupported op; the ops are Abs,"},
      {"Exp", {x}, Desc("y", "[4]"), "node 'y' ('Exp'): declared as f32[4], but the result is"},
      {"Exp", {x}, Desc("y", "[2, -1]"), "tensor 'y': shape [2, -1] has a dynamic dimension"},
      {"Exp", {x}, Desc("y", "[2, 2]", "complex64"), "unsupported dtype 'complex64'"},
      {"Exp", {x}, Desc("y", "[2, 2.5]"), "'shape' must be a list of 64-bit integers"},
      {"Exp", {y}, y, "'y' is not defined before this use"},
      {"Exp", {Desc("x", "[4]")}, y, "'x' is declared here as f32[4], but is f32[2, 2]"},
      {"Exp", {x}, x, "is defined twice"},
      {"Exp", {x, x}, y, "takes 1 operand, not 2"},
      {"AddN", {}, y, "takes 1 operand, not 0"},
      {"Add", {x, Literal("1", "float32", "[3]")}, y, "shapes [2, 2] and [3] do not broadcast"},
      {"Add", {x, Literal("[1, 2]", "float32", "[2]")}, y, "one value for all elements"},
      {"Add", {blocked, x}, Desc("y", "[1, 1, 2, 2]"), "mixing the FRACTAL_NZ operand 'z'"},
      {"ReduceSum", {x}, y, "its attribute 'axis'"},
      {"ReduceSum", {x, x}, y, "must be an integer literal"},
      {"Tile", {x}, y, "negative extent", Attr("multiples", "[-3, 1]")},
      {"Assign", {y, x}, y, "'y', which is not an input"},
      {"Assign", {x, Literal("1")}, y, "cannot be assigned f32[1]"},
  };
  for (const OneOp& op : cases) EXPECT_TRUE(Refused(Imported(op).status(), op.expected));
  EXPECT_TRUE(Refused(ImportGraph(R"({"version": 3, "op_desc": []})").status(), "version '3'"));
}

TEST(GraphKernel, ReadsFollowAssignsAndFakeOutputsAreLeftOut) {
  const auto t = [](std::string_view name) { return Desc(name, "[1]"); };
  const Graph graph =
      Imported({t("a"), t("b"), t("c")},
               {Call("Add", {t("a"), t("b")}, t("sum")),
                Call("Assign", {t("a"), t("sum")}, t("fake")), Call("Neg", {t("a")}, t("after")),
                Call("InplaceAssign", {t("b"), t("after"), t("b")}, t("passed"),
                     Attr("fake_output", "false")),
                Call("InplaceAssign", {t("c"), t("fake"), t("passed")}, t("fake2"),
                     Attr("fake_output", "true"))},
               {t("fake"), t("passed"), t("sum"), t("fake2"), t("sum")})
          .value();
  ASSERT_EQ(graph.outputs.size(), 2);
  EXPECT_EQ(graph.outputs[0].name, "passed");
  EXPECT_EQ(Evaluated(graph, {{1}, {2}, {0}}), "2 | 3 | 3 | -3 | 3");
}

TEST(GraphKernel, ScalarsMayBeSpeltBothWaysAndArgumentsKeepTheirs) {
  const Graph graph =
      Imported({Desc("x", "[]")},
               {Call("ReduceMax", {Desc("x", "[1]")}, Desc("y", "[]"), Attr("axis", "0")),
                Call("Assign", {Desc("x", "[1]"), Desc("y", "[1]")}, Desc("r", "[]"))},
               {Desc("y", "[1]")})
          .value();
  EXPECT_EQ(graph.nodes[graph.inputs[0]].type.shape, Shape());
  EXPECT_EQ(graph.nodes[graph.outputs[0].value].type.shape, Shape{1});
}

}  // namespace
}  // namespace opkiln::testing
