#include <numeric>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/graph/dimensions.h"
#include "compiler/graph/spelling.h"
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

std::string Ints(std::string_view values, std::string_view shape = "[1]") {
  return Literal(values, "int32", shape);
}

std::string Attrs(const std::vector<std::pair<std::string_view, std::string_view>>& attributes) {
  Strings items;
  for (const auto& [name, value] : attributes) {
    items.push_back(absl::StrCat(R"({"name": ")", name, R"(", "value": )", value, "}"));
  }
  return absl::StrCat("[", absl::StrJoin(items, ", "), "]");
}

std::string Attr(std::string_view name, std::string_view value) { return Attrs({{name, value}}); }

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

// x is [[0, -2], [3, 4]].
void ExpectValues(const std::vector<OneOp>& cases) {
  for (const OneOp& op : cases) {
    const absl::StatusOr<Graph> graph = Imported(op);
    ASSERT_TRUE(graph.ok()) << graph.status();
    EXPECT_EQ(Evaluated(*graph, {{0, -2, 3, 4}}), op.expected) << op.name;
  }
}

std::string Y(std::string_view shape) { return Desc("y", shape); }

TEST(GraphKernel, ProductsTakeTranspositionsBatchesAndABias) {
  const std::string x = X();
  ExpectValues({
      {"MatMul", {x, x}, Y("[2, 2]"), "-6 -8 12 10"},
      {"MatMul", {x, x}, Y("[2, 2]"), "9 12 12 20", Attr("transpose_a", "true")},
      {"MatMul",
       {x, x, Literal("[10, 20]", "float32", "[2]")},
       Y("[2, 2]"),
       "14 12 2 45",
       Attr("transpose_x2", "true")},
      {"BatchMatMul",
       {Literal("[1, 0, 0, 2]", "float32", "[2, 1, 2]"), x},
       Y("[2, 1, 2]"),
       "0 -2 6 8"},
  });
}

TEST(GraphKernel, AConvolutionIsOfNhwcByOhwiWithItsListedPadding) {
  const std::string image = Literal("[1, 2, 3, 4, 5, 6]", "float32", "[1, 2, 3, 1]");
  const std::string filter = Literal("[10, 1]", "float32", "[1, 1, 2, 1]");
  ExpectValues({
      {"Conv2D",
       {image, filter},
       Y("[1, 3, 2, 1]"),
       "0 0 1 23 4 56",
       Attrs({{"stride", "[1, 1, 1, 2]"}, {"pad_list", "[1, 0, 1, 0]"}, {"format", R"("NCHW")"}})},
      {"Conv2D",
       {image, filter},
       Y("[1, 2, 2, 1]"),
       "13 20 46 50",
       Attrs({{"dilation", "[1, 1, 1, 2]"}, {"pad_list", "[0, 0, 0, 1]"}, {"group", "1"}})},
  });
}

// The value at each position of the result, for a first input of one row and a second that counts
// up.
std::vector<double> ProductWithCounting(const absl::StatusOr<Graph>& graph,
                                        const std::vector<double>& row) {
  EXPECT_EQ(graph.status(), absl::OkStatus());
  std::vector<double> counting(ElementCount(graph->nodes[graph->inputs[1]].type.shape).value());
  std::iota(counting.begin(), counting.end(), 0);
  std::vector<double> first = row;
  first.resize(ElementCount(graph->nodes[graph->inputs[0]].type.shape).value());
  const std::vector inputs = {TensorOf(graph->nodes[graph->inputs[0]].type, first),
                              TensorOf(graph->nodes[graph->inputs[1]].type, counting)};
  return ValuesOf(Interpret(*graph, inputs).value().front());
}

TEST(GraphKernel, AProductReadsAndWritesFractals) {
  const std::string a = Desc("a", "[1, 1, 16, 16]");
  const std::string b = Desc("b", "[2, 1, 16, 16]");
  const std::string y = Y("[2, 1, 16, 16]");
  const std::string formats =
      Attrs({{"left_format", R"("FRACTAL_NZ")"}, {"right_format", R"("FRACTAL_NZ")"}});
  // The first row of the result is row 1 of b, whose columns from 16 on lie in the second fractal.
  const std::vector<double> values =
      ProductWithCounting(Imported({a, b}, {Call("MatMul", {a, b}, y, formats)}, {y}), {0, 1});
  EXPECT_EQ(values[3], 16 + 3);
  EXPECT_EQ(values[16], 0);
  EXPECT_EQ(values[256 + 3], 256 + 16 + 3);
}

TEST(GraphKernel, AFractalProductTakesUnknownExtentsButNoStrayBiasOrFormat) {
  const auto status = [](std::string_view shape, std::string_view format, std::string_view bias) {
    const Strings operands = {Desc("a", shape), Desc("b", shape), Desc("c", bias)};
    const std::string formats = Attrs({{"left_format", format}, {"right_format", format}});
    return Imported(operands, {Call("MatMul", operands, Y(shape), formats)}, {Y(shape)}).status();
  };
  EXPECT_EQ(status("[-1, -1, 16, 16]", R"("FRACTAL_NZ")", "[1]"), absl::OkStatus());
  EXPECT_EQ(status("[2, 2, 16, 16]", R"("FRACTAL_NZ")", "[17]"), absl::OkStatus());
  EXPECT_FALSE(status("[2, 2, 16, 16]", R"("FRACTAL_NZ")", "[16]").ok());
  EXPECT_FALSE(status("[2, 2, 16, 16]", R"("FRACTAL_NZ")", "[33]").ok());
  EXPECT_FALSE(status("[2, 2, 16, 16]", R"("FRACTAL_Z")", "[1]").ok());
}

TEST(GraphKernel, AProductReadsPackedPanels) {
  const std::string a = Desc("a", "[1, 2]");
  const std::string b = Desc("b", "[2, 26]");
  const std::string y = Y("[1, 26]");
  const auto imported = [&](std::string_view feature) {
    return ImportGraph(absl::StrCat(R"({"target_info": {"feature": ")", feature,
                                    R"("}, "input_desc": )", Groups({a, b}), R"(, "op_desc": [)",
                                    Call("MatMul", {a, b}, y, Attr("pack_b", "true")),
                                    R"(], "output_desc": [)", y, "]}"));
  };
  // Row 1 of two panels of 12 columns, and of one of 2.
  const std::vector<double> values = ProductWithCounting(imported("sse"), {0, 1});
  EXPECT_EQ(values[0], 12);
  EXPECT_EQ(values[13], 24 + 12 + 1);
  EXPECT_EQ(values[25], 48 + 2 + 1);
  EXPECT_TRUE(
      absl::StrContains(imported("sve").status().message(), "'pack_b' needs the 'feature'"));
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
  ExpectValues(cases);
}

TEST(GraphKernel, DivisionsPowersAndBools) {
  const std::string a = Ints("[7, -7, 7, -7]", "[4]");
  const std::string b = Ints("[2, 2, -2, -2]", "[4]");
  const std::string integers = Desc("y", "[4]", "int32");
  const std::string p = Literal("[true, true, false, false]", "bool", "[4]");
  const std::string q = Literal("[true, false, true, false]", "bool", "[4]");
  const std::string bools = Desc("y", "[4]", "bool");
  const std::string halves = Literal("[-1.5, -0.5, 0.5, 2.5]", "float32", "[4]");
  ExpectValues({
      {"Mod", {a, b}, integers, "1 -1 1 -1"},
      {"FloorMod", {a, b}, integers, "1 1 -1 -1"},
      {"FloorDiv", {a, b}, integers, "3 -4 -4 3"},
      {"FloorMod", {halves, Literal("2")}, Y("[4]"), "0.5 1.5 0.5 0.5"},
      {"Pow", {a, Ints("[0, 3, 12, 2]", "[4]")}, integers, "1 -343 956385313 49"},
      {"Pow", {Ints("[1, -1, 2, 0]", "[4]"), Ints("-3")}, integers, "1 -1 0 0"},
      {"Add", {p, q}, bools, "true true true false"},
      {"Mul", {p, q}, bools, "true false false false"},
      {"Round", {halves}, Y("[4]"), "-2 -0 0 2"},
      {"Floor", {halves}, Y("[4]"), "-2 -1 0 2"},
      {"Sign", {X()}, Y("[2, 2]"), "0 -1 1 1"},
      {"Cos", {Literal("0")}, Y("[1]"), "1"},
      {"Erf", {Literal("-9")}, Y("[1]"), "-1"},
      {"IsFinite",
       {Literal(R"([1, "nan", "-inf", 0])", "float32", "[4]")},
       bools,
       "true false false true"},
  });
}

TEST(GraphKernel, IndicesOutOfRangeGiveZeroOrAreDropped) {
  const std::string x = X();
  const std::string picks = Ints("[1, -1, 2]", "[3]");
  const std::string vectors = Ints("[1, 0, 0, 2, 1, 0, -1, 3]", "[4, 2]");
  const std::string updates = Literal(R"([10, "nan", 20, 5])", "float32", "[4]");
  ExpectValues({
      {"Gather", {x, picks}, Y("[3, 2]"), "3 4 0 0 0 0", Attr("axis", "0")},
      {"Gather", {x, picks, Ints("-1")}, Y("[2, 3]"), "-2 0 0 4 0 0"},
      {"Gather", {x, Ints("1"), Ints("1")}, Y("[2]"), "-2 4"},
      {"GatherNd", {x, vectors}, Y("[4]"), "3 0 3 0"},
      {"GatherNd", {x, Ints("[2, 1]", "[2, 1]")}, Y("[2, 2]"), "0 0 3 4"},
      {"TensorScatterAdd", {x, vectors, updates}, Y("[2, 2]"), "0 -2 33 4"},
      {"TensorScatterAdd", {x, Ints("[0, 1]", "[2]"), Literal("5")}, Y("[2, 2]"), "0 3 3 4"},
      {"UnsortedSegmentSum",
       {x, Ints("[2, 3]", "[2]")},
       Y("[3, 2]"),
       "0 0 0 0 0 -2",
       Attr("num_segments", "3")},
      {"UnsortedSegmentSum", {x, Ints("[0, 1, -1, 1]", "[2, 2]"), Ints("2")}, Y("[2]"), "0 2"},
      {"OneHot",
       {picks, Literal("5"), Literal("1")},
       Y("[3, 2]"),
       "1 5 1 1 1 1",
       Attr("depth", "2")},
      {"OneHot",
       {picks, Ints("3"), Literal("5"), Literal("1")},
       Y("[3, 3]"),
       "1 1 1 5 1 1 1 1 5",
       Attr("axis", "0")},
  });
}

TEST(GraphKernel, SlicesPadsAndJoins) {
  const std::string x = X();
  const std::string row = Literal("[0, 1, 2, 3, 4, 5]", "float32", "[6]");
  const std::string zeros = Ints("[0, 0]", "[2]");
  const std::string ones = Ints("[1, 1]", "[2]");
  ExpectValues({
      {"StridedSlice", {row, Ints("-1"), Ints("0"), Ints("-2")}, Y("[3]"), "5 3 1"},
      {"StridedSlice",
       {row},
       Y("[2]"),
       "1 4",
       Attrs({{"begin", "[1]"}, {"end", "[99]"}, {"strides", "[3]"}})},
      {"StridedSlice",
       {x, ones, ones, Ints("[1, -1]", "[2]")},
       Y("[1, 2]"),
       "-2 0",
       Attrs({{"begin_mask", "3"}, {"end_mask", "2"}})},
      {"StridedSlice",
       {x, Ints("[0, -1]", "[2]"), zeros, ones},
       Y("[2]"),
       "-2 4",
       Attrs({{"ellipsis_mask", "1"}, {"shrink_axis_mask", "2"}})},
      {"StridedSlice", {x, zeros, ones, ones}, Y("[1, 1, 2]"), "0 -2", Attr("new_axis_mask", "1")},
      {"PadAkg",
       {x},
       Y("[3, 3]"),
       "0.5 0.5 0.5 0 -2 0.5 3 4 0.5",
       Attrs({{"head", "[1, 0]"}, {"tail", "[0, 1]"}, {"pad_val", "0.5"}})},
      {"UnPadAkg", {x}, Y("[2, 1]"), "0 3", Attr("tail", "[0, 1]")},
      {"Concat",
       {absl::StrCat(x, ", ", Literal("9", "float32", "[2, 1]"))},
       Y("[2, 3]"),
       "0 -2 9 3 4 9",
       Attr("axis", "-1")},
      {"Split",
       {x},
       absl::StrCat(Y("[2, 1]"), ", ", Desc("z", "[2, 1]")),
       "0 3 | -2 4",
       Attrs({{"axis", "1"}, {"output_num", "2"}})},
      {"TransData",
       {Literal("[0, 1, 2, 3, 4, 5]", "float32", "[1, 2, 1, 3]")},
       Y("[1, 1, 3, 2]"),
       "0 3 1 4 2 5",
       Attrs({{"src_format", "\"NCHW\""}, {"dst_format", "\"NHWC\""}})},
  });
}

TEST(GraphKernel, PlainOperandsMeetFractalOnesAsLogicalMatrices) {
  const auto blocked = [](std::string_view name) {
    return Desc(name, "[2, 2, 16, 16]", "float32", R"(, "format": "FRACTAL_NZ")");
  };
  const auto formats = [](std::string_view from, std::string_view to) {
    return Attrs({{"src_format", from}, {"dst_format", to}});
  };
  const std::string x = Desc("x", "[18, 20]");
  const std::string column = Desc("column", "[18, 1]");
  const std::string row = Desc("row", "[20]");
  const Graph graph =
      Imported({x, column, row},
               {Call("TransData", {x}, blocked("a"), formats("\"NHWC\"", "\"FRACTAL_NZ\"")),
                Call("Mul", {blocked("a"), column}, blocked("b")),
                Call("Sub", {row, blocked("b")}, blocked("c")),
                Call("TransData", {blocked("c")}, Y("[18, 20]"),
                     formats("\"FRACTAL_NZ\"", "\"DefaultFormat\""))},
               {Y("[18, 20]")})
          .value();
  const auto counting = [](size_t count) {
    std::vector<double> values(count);
    std::iota(values.begin(), values.end(), 1);
    return values;
  };
  std::vector<int> expected(360);
  for (int k = 0; k < 360; ++k) expected[k] = (k % 20 + 1) - (k + 1) * (k / 20 + 1);
  EXPECT_EQ(Evaluated(graph, {counting(360), counting(18), counting(20)}),
            absl::StrJoin(expected, " "));
}

std::string ArgumentShapes(const absl::StatusOr<Graph>& graph) {
  if (!graph.ok()) return graph.status().ToString();
  Strings shapes;
  for (const NodeId id : graph->inputs) shapes.push_back(FormatShape(graph->nodes[id].type.shape));
  for (const Output& output : graph->outputs) {
    shapes.push_back(FormatShape(graph->nodes[output.value].type.shape));
  }
  return absl::StrJoin(shapes, " ");
}

TEST(GraphKernel, UnknownsThatMeetAreOneDimension) {
  const auto t = [](std::string_view name) { return Desc(name, "[-1, -1]"); };
  const std::string fixed = Desc("c", "[2]");
  const std::string apart = Desc("d", "[-1]");
  const absl::StatusOr<Graph> graph =
      Imported({t("a"), t("b"), fixed, apart},
               {Call("Transpose", {t("a")}, t("turned"), Attr("perm", "[1, 0]")),
                Call("Assign", {t("b"), t("turned")}, t("fake")),
                Call("Add", {t("b"), fixed}, t("sum")), Call("Reshape", {t("sum")}, Y("[-1]"))},
               {Y("[-1]")});
  ASSERT_EQ(ArgumentShapes(graph), "[2, d0] [d0, 2] [2] [d1] [2*d0]");
  EXPECT_EQ(Evaluated(BindDimensions(*graph, {{"d0", 2}, {"d1", 1}}).value(),
                      {{1, 2, 3, 4}, {0, 0, 0, 0}, {10, 20}, {0}}),
            "11 23 12 24 | 1 3 2 4");
}

TEST(GraphKernel, UnknownsPassThroughShapeAndIndexOps) {
  const std::string a = Desc("a", "[-1, -1, 2]");
  const std::string b = Desc("b", "[-1, -1, 3]");
  const std::string ids = Desc("ids", "[-1]", "int32");
  const std::string joined = Desc("joined", "[-1, -1, 5]");
  const std::string wider = Desc("wider", "[-1, 1, -1, 5]");
  const std::string stretched = Desc("stretched", "[-1, 3, -1, 5]");
  EXPECT_EQ(ArgumentShapes(Imported(
                {a, b, ids},
                {Call("Concat", {a, b}, joined, Attr("axis", "2")),
                 Call("Reshape", {joined}, wider), Call("BroadcastTo", {wider}, stretched),
                 Call("UnsortedSegmentSum", {stretched, ids, Ints("4")}, Y("[4, 3, -1, 5]"))},
                {Y("[4, 3, -1, 5]")})),
            "[d0, d1, 2] [d0, d1, 3] [d0] [4, 3, d1, 5]");
}

TEST(GraphKernel, SymbolicShapesNameDimensions) {
  const auto named = [](std::string_view name, std::string_view symbols) {
    return Desc(name, "[-1, -1]", "float32", absl::StrCat(R"(, "symbolic_shape": )", symbols));
  };
  const std::string open = Desc("a", "[-1, -1]");
  const std::string square = named("b", R"(["s1", "s1"])");
  const std::string other = named("c", R"(["d0", "-1"])");
  const std::string filled = named("z", R"(["d0", "s1"])");
  EXPECT_EQ(ArgumentShapes(Imported({open, square, other},
                                    {Call("Add", {open, square}, Y("[-1, -1]")),
                                     Call("BroadcastTo", {Literal("1")}, filled)},
                                    {Y("[-1, -1]"), filled})),
            "[s1, s1] [s1, s1] [d0, d1] [s1, s1] [d0, s1]");
}

TEST(GraphKernel, ErrorsNameTheOpAndTheRule) {
  const std::string x = X();
  const std::string y = Desc("y", "[2, 2]");
  const std::vector<OneOp> cases = {
      {"Conv3D", {x, x}, y, "node 'y' ('Conv3D'): unsupported op; the ops are ACos,"},
      {"Exp", {x}, Desc("y", "[4]"), "node 'y' ('Exp'): declared as f32[4], but the result is"},
      {"Exp", {x}, Y("[-2]"), "tensor 'y': shape [-2], an unknown rank"},
      {"Exp", {x}, Desc("y", "[2, 2]", "complex64"), "unsupported dtype 'complex64'"},
      {"Exp", {x}, Desc("y", "[2, 2.5]"), "'shape' must be a list of 64-bit integers"},
      {"Exp", {y}, y, "'y' is not defined before this use"},
      {"Exp", {Desc("x", "[4]")}, y, "'x' is declared here as f32[4], but is f32[2, 2]"},
      {"Exp", {x}, x, "is defined twice"},
      {"Exp", {x, x}, y, "takes 1 operand, not 2"},
      {"AddN", {}, y, "takes 1 operand, not 0"},
      {"Add", {x, Literal("1", "float32", "[3]")}, y, "shapes [2, 2] and [3] do not broadcast"},
      {"Add", {x, Literal("[1, 2, 3]", "float32", "[2]")}, y, "needs 2 values, not 3"},
      {"BroadcastTo", {x}, Y("[-1, 2, 2]"), "name them in 'symbolic_shape'"},
      {"Gather", {x, x, Ints("0")}, y, "the indices must be integers, not f32"},
      {"Gather", {x, Ints("0"), Ints("2")}, y, "'axis' must be from -2 to 1, not 2"},
      {"GatherNd", {x, Ints("0", "[3]")}, y, "from 1 to the rank of [2, 2], not 3"},
      {"TensorScatterAdd", {x, Ints("0", "[3, 2]"), Literal("1")}, y, "do not fit indices"},
      {"StridedSlice", {x, Ints("0"), Ints("1"), Ints("0")}, y, "a step must not be 0"},
      {"StridedSlice", {x, Ints("0")}, y, "takes 1 or 4 operands, not 2"},
      {"StridedSlice",
       {x, Ints("2"), Ints("3"), Ints("1")},
       y,
       "index 2 is out of range",
       Attr("shrink_axis_mask", "1")},
      {"Split", {x}, y, "'output_num' is 2", Attrs({{"axis", "0"}, {"output_num", "2"}})},
      {"UnPadAkg", {x}, y, "a count of at least 0 for each axis", Attr("tail", "[1]")},
      {"TransData", {x}, y, "src_format: unknown layout"},
      {"ReduceSum", {x}, y, "its attribute 'axis'"},
      {"ReduceSum", {x, x}, y, "must be an integer literal"},
      {"Tile", {x}, y, "tiles", Attr("multiples", "[-3, 1]")},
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

TEST(GraphKernel, AnAssignsResultMayBeDeclaredAsOneElement) {
  const std::string fake = Desc("fake", "[1]");
  const Graph graph =
      Imported({X()}, {Call("Neg", {X()}, Y("[2, 2]")), Call("Assign", {X(), Y("[2, 2]")}, fake)},
               {fake})
          .value();
  EXPECT_EQ(Evaluated(graph, {{1, 2, 3, 4}}), "-1 -2 -3 -4");
}

TEST(GraphKernel, RoundTakesItsDecimalsAsAnOperandOrAnAttribute) {
  const std::string halves = Literal("[0.5, 15, 25, 26]", "float32", "[4]");
  ExpectValues({
      {"Round", {halves, Literal("0", "int64", "[]")}, Y("[4]"), "0 15 25 26"},
      {"Round", {halves, Literal("-1", "int64", "[]")}, Y("[4]"), "0 20 20 30"},
      {"Round", {halves}, Y("[4]"), "0 20 20 30", Attr("decimals", "-1")},
  });
}

TEST(GraphKernel, LiteralsMayBePythonsWordsAndNamesKeepThem) {
  const std::string words = Literal("[-Infinity,Infinity, NaN]", "float32", "[3]");
  const std::string name = R"(a \" NaN)";
  const std::string result = Desc(name, "[3]");
  const Graph graph = Imported({}, {Call("Abs", {words}, result)}, {result}).value();
  EXPECT_EQ(graph.outputs[0].name, R"(a " NaN)");
  ExpectValues({{"Minimum", {words, Literal("1")}, Y("[3]"), "-inf 1 nan"}});
}

TEST(GraphKernel, ErrorsShowANamesAccents) {
  const absl::Status status = Imported({}, {}, {Desc("décalé", "[1]")}).status();
  EXPECT_NE(status.message().find("'décalé'"), std::string_view::npos) << status;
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
