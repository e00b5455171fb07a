#include "server/jobs/wire_error.h"

#include <gtest/gtest.h>

#include <string>

namespace opkiln {
namespace {

TEST(WireErrorTest, KeepsCodeAndText) {
  const absl::Status error = absl::InvalidArgumentError("node 'größe' is odd");
  EXPECT_EQ(FromWire(ToWire(error)), error);
  EXPECT_FALSE(FromWire(v1::Error()).ok());
}

TEST(WireErrorTest, EscapesWhatIsNotUtf8) {
  EXPECT_EQ(ToWire(absl::InternalError("x\xff")).message(), "x\\xff");
}

TEST(WireErrorTest, ShortensBetweenCharacters) {
  std::string text;
  for (int i = 0; i < 5000; ++i) text += "€";
  const v1::Error wire = ToWire(absl::InternalError(text));
  EXPECT_LT(wire.message().size(), 2100);
  EXPECT_TRUE(wire.message().ends_with("€..."));
}

}  // namespace
}  // namespace opkiln
