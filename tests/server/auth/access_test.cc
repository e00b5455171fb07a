#include "server/auth/access.h"

#include <gtest/gtest.h>

#include "absl/strings/match.h"

namespace opkiln {
namespace {

TEST(AccessTest, WithoutCredentialsOnlyTheOwnerAndRootAdminister) {
  const AccessPolicy open;
  EXPECT_TRUE(
      open.Authorize(open.Authenticate({.is_owner_or_root = true}).value(), Role::kAdmin).ok());
  const Principal stranger = open.Authenticate({}).value();
  EXPECT_TRUE(open.Authorize(stranger, Role::kCompile).ok());
  EXPECT_TRUE(absl::IsPermissionDenied(open.Authorize(stranger, Role::kAdmin)));
}

TEST(AccessTest, AWrongTokenIsRefusedDespiteACertificate) {
  AccessPolicy policy;
  policy.AcceptCertificates({"root"});
  ASSERT_EQ(policy.AcceptTokens("\xEF\xBB\xBF# CI\r\n\r\nAdmin\tci  0123456789abcdef \r\n"),
            absl::OkStatus());
  const auto admit = [&](const char* header) {
    return policy.Authenticate({.authorization = header, .certificate_name = "rank"});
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
