// Each CPU schedule of a contraction, past the ends of its tiles and blocks.

#include <random>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

class ProductSchedulesTest : public MachineTest {
 protected:
  // Bit 0 of `orientation` transposes the left operand, and bit 1 the right one.
  static std::string Product(std::string_view dtype, std::string_view m, std::string_view k,
                             std::string_view n, int orientation, std::string_view epilogue = "p") {
    const bool left = (orientation & 1) != 0;
    const bool right = (orientation & 2) != 0;
    return absl::StrCat("input a: ", dtype, "[", left ? k : m, ", ", left ? m : k,
                        "]\ninput w: ", dtype, "[", right ? n : k, ", ", right ? k : n,
                        "]\np = matmul(a, w, transpose_a=", left ? "true" : "false",
                        ", transpose_b=", right ? "true" : "false", ")\noutput y = ", epilogue);
  }

  // The first result, with `value` in every element of the f32 inputs.
  static std::vector<float> RunFilled(const Graph& graph, const DimensionValues& sizes,
                                      float value) {
    std::vector<Tensor> inputs;
    for (const NodeId id : graph.inputs) {
      TensorType type = graph.nodes[id].type;
      for (Extent& extent : type.shape) extent = ValueAt(extent, sizes);
      const std::vector<float> values(ElementCount(type.shape).value(), value);
      const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
      inputs.push_back({type, {bytes.begin(), bytes.end()}});
    }
    const Tensor result = GetParam().Run(graph, inputs).value().front();
    std::vector<float> sums(result.size());
    std::memcpy(sums.data(), result.bytes.data(), result.bytes.size());
    return sums;
  }
};

TEST_P(ProductSchedulesTest, SeveralBlocksOnEveryAxis) {
  for (int orientation = 0; orientation < 4; ++orientation) {
    Check(Product("f32", "53", "1031", "611", orientation));
    Check(Product("bf16", "1061", "531", "41", orientation, "tanh(p)"));
  }
}

TEST_P(ProductSchedulesTest, FewRowsOrFewColumns) {
  for (const char* few : {"1", "3", "7", "16"}) {
    for (const int orientation : {0, 2}) {
      Check(Product("f32", few, "1100", "1203", orientation));
      Check(Product("bf16", "131", "77", few, orientation + 1));
    }
  }
}

TEST_P(ProductSchedulesTest, ALongDepthIsSummedInParts) {
  for (const char* depth : {"8192", "20011"}) Check(Product("f32", "20", depth, "24", 1, "p * 2"));
  Check(Product("i8", "1", "9001", "1", 2));
}

TEST_P(ProductSchedulesTest, AVeryLongSumLosesNoTermAndLittlePrecision) {
  constexpr int64_t kDepth = 300'007;
  for (const int64_t rows : {1, 17}) {
    for (const int orientation : {0, 2}) {
      for (const float value : {1.0F, 0.1F}) {
        // Each has a schedule of its own: a static depth is cut into parts.
        for (const std::string& depth : {absl::StrCat(kDepth), std::string("n")}) {
          const Graph graph =
              ParseGraph(Product("f32", absl::StrCat(rows), depth, "9", orientation)).value();
          const std::vector<float> sums = RunFilled(graph, {{"n", kDepth}}, value);
          const double exact = double{value} * value * kDepth;
          for (const float sum : sums) EXPECT_NEAR(sum, exact, value == 1 ? 0 : 2e-5 * exact);
        }
      }
    }
  }
}

TEST_P(ProductSchedulesTest, EachAxisMayBeDynamic) {
  const std::vector<std::pair<int64_t, int64_t>> sizes = {{0, 7},   {7, 0},    {1, 1},   {5, 66},
                                                          {16, 33}, {17, 523}, {547, 19}};
  for (const char* dtype : {"f32", "bf16"}) {
    for (int orientation = 0; orientation < 4; ++orientation) {
      CheckAt(Product(dtype, "b", "n", "70", orientation), sizes);
      CheckAt(Product(dtype, "b", "70", "n", orientation, "relu(p)"), sizes);
      CheckAt(Product(dtype, "3", "b", "n", orientation), sizes);
    }
  }
}

TEST_P(ProductSchedulesTest, IdleLanesOfAPrologueCountForNothing) {
  for (const char* rows : {"2", "20"}) {
    Check(absl::Substitute(R"(input a: f32[$0, 67]; input w: f32[21, 67]
                              output y = matmul(1 / a, 1 / w, transpose_b=true))",
                           rows));
    Check(absl::Substitute(R"(input a: bf16[$0, 67]; input w: bf16[21, 67]
                              output y = matmul(a + 1, w + 1, transpose_b=true))",
                           rows));
  }
}

TEST_P(ProductSchedulesTest, RoundingToBf16KeepsSubnormals) {
  Check(Product("bf16", "20", "8", "37", 0, "bf16(f32(p) * 1e-38)"));
}

TEST_P(ProductSchedulesTest, OperandsOfAnyOrigin) {
  for (const char* operand :
       {"slice(x, starts=[3, 1], ends=[23, 67], steps=[1, 2])",
        "pad(small, before=[1, 2], after=[1, 1])", "gather(table, rows)",
        "broadcast(row, [20, 33])", "broadcast(f32(2), [20, 33])", "strided",
        "cast(iota([20, 33], i32), f32)", "reshape(transpose(cube, [1, 0, 2]), [20, 33])",
        "exp(strided)", "softmax(strided)"}) {
    Check(
        absl::Substitute(R"(input x: f32[30, 70]; input small: f32[18, 30]; input table: f32[7, 33]
                              input rows: i32[20]; input row: f32[33]; input cube: f32[3, 20, 11]
                              input strided: f32[20, 33] strides [3, 64]; input w: f32[33, 24]
                              input v: f32[18, 20]; a = $0
                              output y = matmul(a, w); output z = matmul(v, a))",
                         operand));
  }
}

TEST_P(ProductSchedulesTest, SeededRandomShapes) {
  constexpr auto kDTypes = std::to_array({"f32", "f32", "bf16", "bf16", "f16", "f64", "i8", "i64"});
  constexpr auto kEpilogues =
      std::to_array({"p", "p + p", "transpose(p)", "abs(p * p - p) * p + 1"});
  std::mt19937 engine(1);
  const auto extent = [&] { return absl::StrCat(1 + engine() % (size_t{4} << engine() % 8)); };
  for (int i = 0; i < 80; ++i) {
    const std::string m = extent();
    const std::string k = extent();
    const std::string n = extent();
    const char* const dtype = kDTypes[engine() % kDTypes.size()];
    const char* const epilogue = kEpilogues[engine() % kEpilogues.size()];
    Check(Product(dtype, m, k, n, i % 4, epilogue));
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, ProductSchedulesTest, ::testing::ValuesIn(CpuMachines()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace opkiln::testing
