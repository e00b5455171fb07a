// A value that is wanted at several positions is computed for each. In a chain that would multiply.

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/compile.h"
#include "compiler/graph/text.h"
#include "gtest/gtest.h"

namespace opkiln::testing {
namespace {

struct Chain {
  std::string_view type;
  std::string_view link;  // Of V, the value before.
};

size_t CodeBytes(const Chain& chain, int links, std::string_view target) {
  std::string text = absl::StrCat("input v0: ", chain.type, "\n");
  for (int i = 0; i < links; ++i) {
    absl::StrAppend(&text, "v", i + 1, " = ",
                    absl::StrReplaceAll(chain.link, {{"V", absl::StrCat("v", i)}}), "\n");
  }
  absl::StrAppend(&text, "output v", links);
  return Compile(ParseGraph(text).value(), FindTarget(target).value()).value().artifact.code.size();
}

TEST(CodeSizeTest, ChainsThatReadAValueTwiceStaySmall) {
  for (const Chain& chain : std::vector<Chain>{
           {"i32[1000]", "gather(V, V)"},
           {"i64[1003]", "gather(V, V)"},
           {"i32[n]", "gather(V, V)"},
           {"u8[200]", "gather(V, V)"},
           {"i32[1000]", "gather(V, gather(V, V))"},
           {"i32[1000]", "gather(V + 1, V)"},
           {"i32[1000]", "gather(flip(V), V)"},
           {"i32[50, 70]", "take_along_axis(V, V, 1)"},
           {"i64[b, n]", "take_along_axis(V, V, 0)"},
           {"i32[64, 2]",
            "reshape(gather_nd(reshape(V, [128, 1]), reshape(V, [128, 1])), [64, 2])"},
           {"i32[1000]", "scatter(V, V, V, combine=assign)"},
           {"f32[n]", "V + flip(V)"},
           {"f32[1001]", "V + window(V, 0, 1, 1001)"},
           {"f32[1001]", "V + slice(pad(V, 3, 0, mode=reflect), 0, 1001)"},
           {"f32[1000]", "concat(slice(V, 1, 1000, steps=2), slice(V, 0, 1000, steps=2))"},
           {"f32[1000]", "slice(concat(V, V), 301, 1301)"},
           {"f32[4, 4, 4, 4, 4, 4, 4]", "V + transpose(V, [1, 2, 3, 4, 5, 6, 0]) * transpose(V)"},
       }) {
    for (const char* target : {"x86-64-v3", "x86-64-v4"}) {
      const size_t ten = CodeBytes(chain, 10, target);
      EXPECT_LT(ten, 60'000) << chain.link << " of " << chain.type << " on " << target;
      EXPECT_LT(CodeBytes(chain, 30, target), 180'000) << chain.link << " of " << chain.type;
    }
  }
}

}  // namespace
}  // namespace opkiln::testing
