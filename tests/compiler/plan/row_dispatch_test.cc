#include "compiler/plan/row_dispatch.h"

#include "compiler/graph/text.h"
#include "gtest/gtest.h"

namespace opkiln {
namespace {

// Which of the steps for lengths up to 8, up to 64 and the rest run, such as "010".
std::string Launched(int64_t length, bool classes_hold_rows) {
  Formulas formulas(ParseGraph("input x: f32[n]; output y = -x").value());
  RowDispatch dispatch(formulas, Extent::Dimension("n"), classes_hold_rows);
  const std::vector<abi::Size> conditions = {formulas.Encode(dispatch.UpTo(8)),
                                             formulas.Encode(dispatch.UpTo(64)),
                                             formulas.Encode(dispatch.Rest())};
  std::vector<int64_t> values;
  for (const auto [op, a, b] : formulas.list()) {
    values.push_back(op == abi::Formula::Op::kExtent
                         ? length
                         : abi::Compute(op, abi::ValueOf(a, values), abi::ValueOf(b, values)));
  }
  std::string launched;
  for (const abi::Size condition : conditions)
    launched += std::to_string(abi::ValueOf(condition, values));
  return launched;
}

TEST(RowDispatch, RunsExactlyOneStep) {
  for (const bool holds : {false, true}) {
    EXPECT_EQ(Launched(0, holds), holds ? "001" : "100");
    EXPECT_EQ(Launched(1, holds), "100");
    EXPECT_EQ(Launched(8, holds), "100");
    EXPECT_EQ(Launched(9, holds), "010");
    EXPECT_EQ(Launched(64, holds), "010");
    EXPECT_EQ(Launched(65, holds), "001");
  }
}

}  // namespace
}  // namespace opkiln
