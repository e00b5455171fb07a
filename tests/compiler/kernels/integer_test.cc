#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/substitute.h"
#include "compiler/interpreter/interpreter.h"
#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

// Holds every operand and every unwrapped result.
using Exact = __int128;
using Formula = std::function<Exact(Exact a, Exact b, int width)>;

template <typename T>
std::vector<T> EdgeValues() {
  using Limits = std::numeric_limits<T>;
  constexpr int kWidth = 8 * sizeof(T);
  std::vector<T> values = {Limits::min(), Limits::min() + 1, Limits::max() / 2 + 1, Limits::max()};
  for (const int value :
       {0, 1, 2, 7, kWidth - 1, kWidth, kWidth + 1, 64, 257, -1, -2, -7, -kWidth}) {
    values.push_back(static_cast<T>(value));
  }
  return values;
}

// Opens the fixture's Run to the templates below.
struct Fixture : MachineTest {
  using MachineTest::Run;
};

template <typename T>
void ExpectAtEdgesOf(std::string_view op, const Formula& formula) {
  constexpr int kWidth = 8 * sizeof(T);
  std::vector<T> a;
  std::vector<T> b;
  for (const T left : EdgeValues<T>()) {
    for (const T right : EdgeValues<T>()) {
      if (op == "rem" && right == 0) continue;
      a.push_back(left);
      b.push_back(right);
    }
  }
  const std::string text = absl::Substitute("input a, b: $0$1[$2]\noutput c = $3(a, b)",
                                            std::is_signed_v<T> ? "i" : "u", kWidth, a.size(), op);
  const std::vector<T> got = Fixture::Run<T, T>(text, {a, b}).value();
  for (size_t i = 0; i < a.size(); ++i) {
    ASSERT_EQ(got[i], static_cast<T>(formula(a[i], b[i], kWidth)))
        << text << "\nof " << +a[i] << " and " << +b[i];
  }
}

void ExpectAtEdges(std::string_view op, const Formula& formula) {
  ExpectAtEdgesOf<int8_t>(op, formula);
  ExpectAtEdgesOf<int16_t>(op, formula);
  ExpectAtEdgesOf<int32_t>(op, formula);
  ExpectAtEdgesOf<int64_t>(op, formula);
  ExpectAtEdgesOf<uint8_t>(op, formula);
  ExpectAtEdgesOf<uint16_t>(op, formula);
  ExpectAtEdgesOf<uint32_t>(op, formula);
  ExpectAtEdgesOf<uint64_t>(op, formula);
}

TEST_P(MachineTest, RemainderHasTheSignOfTheDividend) {
  ExpectAtEdges("rem", [](Exact a, Exact b, int) { return a % b; });
}

TEST_P(MachineTest, RemainderByZeroFailsTheLaunch) {
  constexpr std::string_view kText = "input a, b: i32[3]\noutput c = rem(a, b)";
  EXPECT_TRUE((Run<int32_t, int32_t>(kText, {{1, 2, 3}, {1, 5, 1}}).ok()));
  EXPECT_FALSE((Run<int32_t, int32_t>(kText, {{1, 2, 3}, {1, 0, 1}}).ok()));
}

TEST_P(MachineTest, BitOperatorsAtEdgeValues) {
  ExpectAtEdges("bit_and", [](Exact a, Exact b, int) { return a & b; });
  ExpectAtEdges("bit_or", [](Exact a, Exact b, int) { return a | b; });
  ExpectAtEdges("bit_xor", [](Exact a, Exact b, int) { return a ^ b; });
}

TEST_P(MachineTest, ShiftsTakeAnyAmount) {
  ExpectAtEdges("shift_left",
                [](Exact a, Exact b, int width) { return a << (b < 0 || b > width ? width : b); });
  ExpectAtEdges("shift_right",
                [](Exact a, Exact b, int width) { return a >> (b < 0 || b > width ? width : b); });
}

// The known answer that the Random123 library publishes for a zero key and counter starts with the
// words 6627e8d5 e169c58d.
TEST_P(MachineTest, PhiloxGivesThePublishedAnswer) {
  const auto got =
      Run<uint64_t, uint64_t>("input k, c: u64[1]\noutput r = philox(k, c)", {{0}, {0}});
  EXPECT_EQ(got.value(), std::vector<uint64_t>{0xe169c58d6627e8d5});
}

TEST_P(MachineTest, PhiloxUsesEveryBitOfItsKeyAndCounter) {
  const Graph graph =
      ParseGraph("input k: u64[65, 1]\ninput c: u64[65]\noutput r = philox(k, c)").value();
  std::vector<uint64_t> words = {~uint64_t{0}};
  for (int bit = 0; bit < 64; ++bit) words.push_back(uint64_t{1} << bit);
  const std::span<const std::byte> bytes = std::as_bytes(std::span(words));
  std::vector<Tensor> inputs;
  for (const auto input : graph.inputs) {
    inputs.push_back({graph.nodes[input].type, {bytes.begin(), bytes.end()}});
  }
  EXPECT_EQ(CheckResults(graph, inputs, GetParam().Run(graph, inputs).value()), absl::OkStatus());
}

}  // namespace
}  // namespace opkiln::testing
