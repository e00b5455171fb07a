#include "compiler/ops/layout.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "compiler/graph/spelling.h"
#include "compiler/graph/text.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

using Index = std::vector<int64_t>;

struct Case {
  std::string layout;
  Index logical;
  Index stored;
  std::function<Index(const Index&)> place;
};

std::vector<Case> Cases() {
  using I = const Index&;
  return {
      {"NCHW", {2, 3, 4, 5}, {2, 3, 4, 5}, [](I i) { return i; }},
      {"NHWC", {2, 3, 4, 5}, {2, 4, 5, 3}, [](I i) { return Index{i[0], i[2], i[3], i[1]}; }},
      {"HWCN", {2, 3, 4, 5}, {4, 5, 3, 2}, [](I i) { return Index{i[2], i[3], i[1], i[0]}; }},
      {"NDHWC",
       {2, 3, 4, 5, 6},
       {2, 4, 5, 6, 3},
       [](I i) { return Index{i[0], i[2], i[3], i[4], i[1]}; }},
      {"NC1HWC0",
       {2, 20, 3, 4},
       {2, 2, 3, 4, 16},
       [](I i) { return Index{i[0], i[1] / 16, i[2], i[3], i[1] % 16}; }},
      {"NC1HWC0", {20}, {1, 2, 1, 1, 16}, [](I i) { return Index{0, i[0] / 16, 0, 0, i[0] % 16}; }},
      {"NDC1HWC0",
       {2, 20, 3, 4, 5},
       {2, 3, 2, 4, 5, 16},
       [](I i) { return Index{i[0], i[2], i[1] / 16, i[3], i[4], i[1] % 16}; }},
      {"FRACTAL_Z",
       {17, 20, 2, 3},
       {12, 2, 16, 16},
       [](I i) {
         return Index{(i[1] / 16 * 2 + i[2]) * 3 + i[3], i[0] / 16, i[0] % 16, i[1] % 16};
       }},
      {"FRACTAL_Z_C04",
       {17, 3, 2, 5},
       {3, 2, 16, 16},
       [](I i) {
         const int64_t k = 4 * (i[2] * 5 + i[3]) + i[1];
         return Index{k / 16, i[0] / 16, i[0] % 16, k % 16};
       }},
      {"FRACTAL_NZ",
       {2, 17, 35},
       {2, 3, 2, 16, 16},
       [](I i) { return Index{i[0], i[2] / 16, i[1] / 16, i[1] % 16, i[2] % 16}; }},
      {"FRACTAL_NZ", {35}, {3, 1, 16, 16}, [](I i) { return Index{i[0] / 16, 0, 0, i[0] % 16}; }},
  };
}

std::vector<double> Stored(const Case& c, const std::vector<double>& logical, double padding) {
  std::vector<double> stored(ElementCount(ShapeOf(c.stored)).value(), padding);
  for (int64_t flat = 0; flat < std::ssize(logical); ++flat) {
    Index index = c.logical;
    int64_t rest = flat;
    for (size_t axis = index.size(); axis-- > 0; rest /= c.logical[axis]) {
      index[axis] = rest % c.logical[axis];
    }
    int64_t offset = 0;
    const Index place = c.place(index);
    for (size_t axis = 0; axis < place.size(); ++axis)
      offset = offset * c.stored[axis] + place[axis];
    stored[offset] = logical[flat];
  }
  return stored;
}

TEST(Layout, FollowsItsIndexMapIgnoresPaddingAndWritesZeros) {
  for (const Case& c : Cases()) {
    SCOPED_TRACE(c.layout);
    std::vector<double> logical(ElementCount(ShapeOf(c.logical)).value());
    std::iota(logical.begin(), logical.end(), 1);
    const Graph graph =
        Parsed(absl::StrCat("input x: f32", FormatShape(ShapeOf(c.logical)), " as ", c.layout,
                            "; output plain = x, packed as ", c.layout, " = x; assign x = x"));
    const TensorType stored = {DType::kF32, ShapeOf(c.stored)};
    const std::vector<Tensor> results =
        Interpret(graph, std::vector{TensorOf(stored, Stored(c, logical, -1))}).value();
    EXPECT_EQ(ValuesOf(results[0]), logical);
    EXPECT_EQ(results[1], TensorOf(stored, Stored(c, logical, 0)));
    EXPECT_EQ(results[2], results[1]);
  }
}

TEST(Layout, AStretchedChannelReachesEveryLane) {
  const Graph graph = Parsed(R"(input a: f32[1, 1, 1, 1] as NC1HWC0
                                output y = a + f32([[[[1]], [[2]], [[3]]]]))");
  std::vector<double> lanes(16);
  lanes[0] = 10;
  EXPECT_EQ(Evaluated(graph, {lanes}), "11 12 13");
}

TEST(Layout, BytesHaveWiderBlocksAndWholeBlocksNeedNoWindow) {
  EXPECT_EQ(StoredShape({DType::kI8, {1, 33, 2, 2}}, Layout::kNC1HWC0).value(),
            (Shape{1, 2, 2, 2, 32}));
  const Graph graph = Parsed(R"(input sizes: i32[c]
                                input x: f16[n, 16 * c, 3, 3] as NC1HWC0
                                output y as NC1HWC0 = x + 1)");
  EXPECT_EQ(std::ranges::count(graph.nodes, Op::kWindow, &Node::op), 0);
}

TEST(Layout, RefusalsSayWhatWouldFit) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases = {
      {"f16[2, 3] as NHWC", "f16[2, 3] cannot be stored as NHWC: it needs the logical shape"},
      {"f16[1, c, 2, 2] as NC1HWC0", "must be static or a multiple of 16"},
      {"f16[1, 5, 2, 2] as FRACTAL_Z_C04", "at most 4"},
      {"f16[1099511627776] as FRACTAL_NZ", "limit of 2^40"},
      {"f16[2] as NZ", "unknown layout 'NZ'; the layouts are ND, NCHW"},
      {"f16[2, 16, 16]; output y = unpack(x, FRACTAL_NZ, [5, 20])", "as [2, 1, 16, 16], not"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_TRUE(Refused(ParseGraph(absl::StrCat("input x: ", text)).status(), message));
  }
}

}  // namespace
}  // namespace opkiln::testing
