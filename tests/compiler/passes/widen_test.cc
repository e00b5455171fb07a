#include "compiler/passes/widen.h"

#include "absl/strings/str_cat.h"
#include "compiler/passes/simplify.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

void ExpectWidened(std::string_view before, std::string_view after) {
  constexpr std::string_view kInputs = "input x: f16[2, 3]; w = f32(x)\n";
  const Graph widened = Widen(Parsed(absl::StrCat(kInputs, before)));
  EXPECT_EQ(Canonical(widened), Canonical(absl::StrCat(kInputs, after))) << before;
  EXPECT_EQ(Canonical(Simplify(Widen(widened))), Canonical(widened)) << before;
}

TEST(Widen, RoundsOnlyAtResults) {
  ExpectWidened("output y = x * x + 1", "output y = f16(w * w + 1)");
  ExpectWidened("output y = x < x * x", "output y = w < w * w");
  ExpectWidened("assign x = exp(x); output y = log(x)",
                "assign x = f16(exp(w)); output y = f16(log(exp(w)))");
  ExpectWidened("output y = f32(reduce_sum(x))", "output y = reduce_sum(w)");
}

TEST(Widen, KeepsExplicitCasts) {
  ExpectWidened("output y = f32(f16(x * x))", "output y = f32(f16(w * w))");
  ExpectWidened("output y = bf16(x * x) + 1", "output y = bf16(f32(bf16(w * w)) + 1)");
}

TEST(Widen, MovesStoredValuesWithoutConverting) {
  ExpectWidened("output y = transpose(x)", "output y = transpose(x)");
  ExpectWidened("output y = transpose(x * x)", "output y = f16(transpose(w * w))");
}

}  // namespace
}  // namespace opkiln::testing
