// Writes to a part of an input, and scatters with an index for each update.

#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

TEST_P(MachineTest, RowsAreUpdatedInPlace) {
  for (const char* dtype : {"f32", "bf16", "i16", "bool"}) {
    for (const char* combine : {"add", "mul", "max", "assign"}) {
      for (const char* statements : {
               "assign t = scatter(t, i, u, combine=$)",
               "assign t = scatter(t, i, maximum(gather(t, i), u), combine=$)",
               "output old = gather(t, i); assign t = scatter(t, i, u, combine=$); output new = t",
               "s = scatter(t, i, u, combine=$); assign t = scatter(s, flip(i), gather(s, i), "
               "combine=$)",
               "s = scatter(t, i, u, combine=$); output both = maximum(s, t); assign t = s",
               "assign t = scatter(t, i, u, combine=$); output other = scatter(t, flip(i), u, "
               "combine=$)",
           }) {
        Check(absl::StrCat("input t: ", dtype, "[40, 19]; input i: i32[9]; input u: ", dtype,
                           "[9, 19]\n", absl::StrReplaceAll(statements, {{"$", combine}})));
      }
    }
  }
}

TEST_P(MachineTest, SlicesAreUpdatedInPlace) {
  for (const char* part : {"u", "u + narrow(t, 1, b, 2)", "narrow(t, 1, b + 1, 2)"}) {
    CheckAt(absl::StrCat("input t: f32[3, n, 21]; input u: f32[3, 2, 21]; input at: bool[b]\n"
                         "output before = reduce_sum(t, 1)\n"
                         "assign t = concat(narrow(t, 1, 0, b), ",
                         part,
                         ", narrow(t, 1, b + 2, n - b - 2), axis=1)\n"
                         "output after = reduce_sum(t, 1)"),
            {{0, 3}, {4, 7}, {30, 70}});
  }
  Check(R"(input t: f16[4, 6, 8]; input u: f16[6, 3]
           row = reshape(narrow(t, 0, 2, 1), [6, 8])
           new = reshape(concat(narrow(row, 1, 0, 1), u, narrow(row, 1, 4, 4), axis=1), [1, 6, 8])
           assign t = concat(narrow(t, 0, 0, 2), new, narrow(t, 0, 3, 1)))");
}

TEST_P(MachineTest, AnInputWithStridesIsAssigned) {
  for (const char* strides : {"[40, 1]", "[1, 5]", "[100, 3]"}) {
    for (const char* value : {"x * 2 + u", "flip(x)", "scatter(x, [4, 0, 4, 1, 1], u)"})
      Check(absl::StrCat("input x: f32[5, 33] strides ", strides,
                         "; input u: f32[5, 33]; assign x = ", value));
  }
  CheckAt("input x: f32[b, n] strides [2*n, 2]; assign x = -x", {{0, 2}, {1, 1}, {9, 35}});
  const absl::Status status =
      GetParam().Check(ParseGraph("input x: f32[3, 4] strides [2, 1]; assign x = -x").value());
  EXPECT_TRUE(absl::StrContains(status.message(), "keep its elements apart")) << status;
}

TEST_P(MachineTest, EachUpdateMayHaveItsOwnIndex) {
  for (const char* scatter : {"scatter_sum", "scatter_max", "scatter_assign"}) {
    CheckAt(absl::StrCat(
                "input x: f32[b, 6, 5]; input i: i32[b, n, 5]; input u: f32[b, n, 5]; output y = ",
                scatter, "(x, i, u, 1)"),
            {{0, 2}, {2, 0}, {1, 1}, {70, 19}});
    Check(absl::StrCat(
        "input x: i32[20, 6]; input i: i64[20, 33]; input u: i32[20, 33]; assign x = ", scatter,
        "(x, i, u, 1)"));
    Check(absl::StrCat("input x: f16[6, 40]; input i: u8[9, 40]; input u: f16[9, 40]; output y = ",
                       scatter, "(x, i, u, 0)"));
  }
}

}  // namespace
}  // namespace opkiln::testing
