#include "server/jobs/cache_key.h"

#include <gtest/gtest.h>

namespace opkiln {
namespace {

// The value is sha256sum's, for the example in docs/cache.md.
TEST(CacheKeyTest, FollowsTheDocumentedEncoding) {
  EXPECT_EQ(CacheKey({.fingerprint = "ab", .target = "x86-64-v3", .graph = "hello"}),
            "9b66b03620a29a2e614fae1458de58eb7801d58246cee4d2b8a0f3ccb613afb1");
}

TEST(CacheKeyTest, TellsWhereOnePartEnds) {
  EXPECT_NE(CacheKey({"a", "bc", "d"}), CacheKey({"ab", "c", "d"}));
  EXPECT_NE(CacheKey({"a", "b\ngraph 1\nc", ""}), CacheKey({"a", "b", "c\ngraph 0\n"}));
}

}  // namespace
}  // namespace opkiln
