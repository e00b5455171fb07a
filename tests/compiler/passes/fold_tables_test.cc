#include "compiler/passes/fold_tables.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "tests/compiler/graph/samples.h"

namespace opkiln::testing {
namespace {

std::string Folded(std::string_view text) { return Canonical(FoldTables(Parsed(text))); }

TEST(FoldTables, BroadcastsInEveryDType) {
  for (const char* dtype :
       {"i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "f32", "f64"}) {
    EXPECT_EQ(Folded(absl::Substitute(
                  "a: $0[2, 1] = [[1], [5]]; b: $0[2] = [3, 4]; output y = maximum(a, b)", dtype)),
              Canonical(absl::Substitute("output y: $0[2, 2] = [[3, 4], [5, 5]]", dtype)));
  }
}

TEST(FoldTables, StoresABarrierOfPositionsInTheCode) {
  EXPECT_EQ(Folded("input x: i64[3]; output y = x + barrier(iota([3]) * 2)"),
            Folded("input x: i64[3]; output y = x + [0, 2, 4]"));
}

TEST(FoldTables, FollowsAChainAndDropsWhatItUsedUp) {
  EXPECT_EQ(Folded("input x: i32[3]; a: i32[3] = [1, 2, 3]; output y = x + "
                   "reduce_sum(running_sum(a * 2, 0))"),
            Canonical("input x: i32[3]; output y = x + 20"));
}

TEST(FoldTables, LeavesWhatIsLargeFailsOrIsNotKnown) {
  for (const char* value : {"a + x", "x / a + 6 / a", "gather(a, a, 0)",
                            "broadcast(a, [100000, 2])", "broadcast(a, [n, 2])"}) {
    const std::string text =
        absl::StrCat("input x: i32[n, 1]; a: i32[2] = [0, 7]; output y = ", value);
    EXPECT_EQ(Folded(text), Canonical(text)) << value;
  }
}

}  // namespace
}  // namespace opkiln::testing
