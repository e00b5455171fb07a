#include "compiler/fusion/index_map.h"

#include "gtest/gtest.h"

namespace opkiln {
namespace {

using Numbers = Shape;

IndexMap Map(const Numbers& shape, const Numbers& strides) {
  return IndexMap::Strided(shape, strides);
}

TEST(IndexMapTest, ContiguousAxesMerge) {
  EXPECT_EQ(Map({4, 1, 5, 6}, {30, 99, 6, 1}), IndexMap::Identity(120));
  EXPECT_EQ(Map({4, 5, 6}, {0, 0, 1}).boundaries(), AxisBoundaries{6});
}

TEST(IndexMapTest, OppositeTransposesCancel) {
  EXPECT_EQ(Map({4, 6}, {1, 4}).Then(Map({6, 4}, {1, 6})), IndexMap::Identity(24));
}

TEST(IndexMapTest, ComposingDividesAnAxisWhereTheNextMapNeedsIt) {
  const IndexMap transpose = Map({2, 12}, {1, 2});
  const IndexMap broadcast = Map({3, 8}, {1, 0});
  ASSERT_EQ(transpose.BoundariesFor(broadcast.boundaries()), (AxisBoundaries{4, 12}));
  EXPECT_EQ(transpose.Then(broadcast).StridesAlong(ExtentsOf({4, 12}, 24)), (Numbers{0, 1, 0}));
}

TEST(IndexMapTest, SeamsThatDoNotDivideClash) {
  EXPECT_EQ(MergeBoundaries({4}, {12}), (AxisBoundaries{4, 12}));
  EXPECT_EQ(MergeBoundaries({4}, {6}), std::nullopt);
  EXPECT_EQ(Map({4, 6}, {1, 4}).BoundariesFor({6}), std::nullopt);
}

}  // namespace
}  // namespace opkiln
