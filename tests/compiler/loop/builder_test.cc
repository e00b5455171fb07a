#include "compiler/loop/builder.h"

#include <algorithm>

#include "gtest/gtest.h"

namespace opkiln::loop {
namespace {

class LoopBuilderTest : public ::testing::Test {
 protected:
  static bool IsIn(const std::vector<Value>& body, Value value) {
    return std::ranges::count(body, value) == 1;
  }

  Builder b_;
  const Value buffer_ = b_.Pure({.opcode = Opcode::kBuffer, .type = {DType::kI64}});
  const Value size_ = b_.Pure({.opcode = Opcode::kNumber, .number = 1});
};

TEST_F(LoopBuilderTest, MakesAPureInstructionOnceButEachOrderedLoadAnew) {
  EXPECT_EQ(b_.WithNumber(ScalarOp::kAdd, size_, 3), b_.WithNumber(ScalarOp::kAdd, size_, 3));
  EXPECT_EQ(b_.LoadInvariant(buffer_, 1, {}), b_.LoadInvariant(buffer_, 1, {}));
  EXPECT_NE(b_.Load(buffer_, 1, {}), b_.Load(buffer_, 1, {}));
}

TEST_F(LoopBuilderTest, FoldsIndexArithmeticWithZeroAndOne) {
  EXPECT_EQ(b_.ConstantIndex(b_.WithNumber(ScalarOp::kRem, size_, 1)), 0);
  EXPECT_EQ(b_.WithNumber(ScalarOp::kAdd, size_, 0), size_);
  EXPECT_EQ(b_.WithNumber(ScalarOp::kMul, size_, 1), size_);
  EXPECT_EQ(b_.ConstantIndex(b_.WithNumber(ScalarOp::kAdd, size_, 1)), std::nullopt);
}

TEST_F(LoopBuilderTest, PlacesAValueInTheOutermostLoopThatHasItsOperands) {
  Value outer = 0, inner = 0, invariant = 0, per_row = 0, per_element = 0;
  b_.Loop(b_.Index(0), size_, 1, [&](Value i) {
    b_.Loop(b_.Index(0), size_, 1, [&](Value j) {
      outer = i;
      inner = j;
      invariant = b_.Binary(ScalarOp::kMul, size_, size_);
      per_row = b_.Binary(ScalarOp::kAdd, invariant, i);
      per_element = b_.Binary(ScalarOp::kAdd, per_row, j);
      b_.Store(buffer_, per_element, {});
    });
  });
  const Function function = std::move(b_).Finish();
  EXPECT_TRUE(IsIn(function.body, invariant)) << Print(function);
  EXPECT_TRUE(IsIn(function.instructions[outer].body, per_row)) << Print(function);
  EXPECT_TRUE(IsIn(function.instructions[inner].body, per_element)) << Print(function);
}

TEST_F(LoopBuilderTest, MakesNoLoopForOneTripOrNone) {
  std::vector<std::optional<int64_t>> indices;
  const auto body = [&](Value index) { indices.push_back(b_.ConstantIndex(index)); };
  b_.Loop(b_.Index(4), b_.Index(4), 8, body);
  b_.Loop(b_.Index(4), b_.Index(12), 8, body);
  EXPECT_EQ(indices, std::vector<std::optional<int64_t>>{4});
  EXPECT_TRUE(std::move(b_).Finish().body.empty());
}

TEST_F(LoopBuilderTest, DropsWhatNothingStores) {
  const Value unused = b_.WithNumber(ScalarOp::kAdd, size_, 1);
  const Value stored = b_.WithNumber(ScalarOp::kAdd, size_, 2);
  b_.Store(buffer_, stored, {});
  const Function function = std::move(b_).Finish();
  EXPECT_FALSE(IsIn(function.body, unused));
  EXPECT_TRUE(IsIn(function.body, stored));
}

}  // namespace
}  // namespace opkiln::loop
