#include "server/access.h"

#include <gtest/gtest.h>

#include "absl/strings/match.h"

namespace opkiln {
namespace {

TEST(AccessTest, WithoutCredentialsOnlyThisMachineAdministers) {
  const AccessPolicy open;
  EXPECT_TRUE(open.Admit({.is_local = true}, Right::kAdmin).ok());
  EXPECT_TRUE(open.Admit({.is_local = false}, Right::kCompile).ok());
  EXPECT_TRUE(absl::IsPermissionDenied(open.Admit({.is_local = false}, Right::kAdmin).status()));
}

TEST(AccessTest, AWrongTokenIsNotSavedByACertificate) {
  AccessPolicy policy;
  policy.AcceptCertificates({"root"});
  ASSERT_EQ(policy.AcceptTokens("\xEF\xBB\xBF# CI\r\n\r\nAdmin\tci  0123456789abcdef \r\n"),
            absl::OkStatus());
  const auto admit = [&](const char* header) {
    return policy.Admit({.authorization = header, .certificate_name = "rank"}, Right::kAdmin);
  };
  EXPECT_EQ(admit("bearer 0123456789abcdef").value().name, "ci");
  for (const char* header : {"Bearer 0123456789abcde", "Bearer ", "", "0123456789abcdef"})
    EXPECT_TRUE(absl::IsUnauthenticated(admit(header).status())) << header;
}

TEST(AccessTest, ABadFileIsRefusedWithoutQuotingIt) {
  for (const char* file :
       {"", "secret-secret-secret", "compile ci secret", "root ci secret-secret-secret",
        "admin a secret-secret-secret\ncompile b secret-secret-secret"}) {
    const absl::Status status = AccessPolicy().AcceptTokens(file);
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << file;
    EXPECT_FALSE(absl::StrContains(status.message(), "secret"));
  }
}

}  // namespace
}  // namespace opkiln
