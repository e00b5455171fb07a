#include "compiler/passes/defer_crops.h"

#include "absl/strings/str_cat.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

std::string OverBlocks(std::string_view result) {
  return absl::StrCat("input blocks: i32[4, 8, 16, 3]; x = reshape(blocks, [4, 128, 3])\n",
                      "output y = ", result);
}

void ExpectDeferred(std::string_view before, std::string_view after) {
  EXPECT_EQ(Canonical(DeferCrops(Parsed(OverBlocks(before)))), Canonical(OverBlocks(after)))
      << before;
}

TEST(DeferCrops, ReducesOverThePaddingAndCropsTheResult) {
  ExpectDeferred("reduce_sum(-window(x, axis=1, start=0, length=120), [0, 2])",
                 "window(reduce_sum(-x, [0, 2]), axis=0, start=0, length=120)");
  ExpectDeferred("reduce_max(window(x, axis=1, start=0, length=120), [0], keep_dims=true)",
                 "window(reduce_max(x, [0], keep_dims=true), axis=1, start=0, length=120)");
}

TEST(DeferCrops, LeavesWhatPaddingWouldChangeOrIsNoPadding) {
  for (const char* result : {"reduce_sum(window(x, axis=1, start=0, length=120), [1])",
                             "reduce_sum(7 / window(x, axis=1, start=0, length=120), [0])",
                             "reduce_sum(window(x, axis=1, start=0, length=64), [0])",
                             "reduce_sum(window(x, axis=1, start=1, length=120), [0])"}) {
    ExpectDeferred(result, result);
  }
}

}  // namespace
}  // namespace opkiln::testing
