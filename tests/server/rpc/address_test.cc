#include "server/rpc/address.h"

#include <gtest/gtest.h>

#include <string>

namespace opkiln {
namespace {

TEST(AddressTest, KnowsWhatIsLocal) {
  for (const char* text :
       {"127.0.0.1:0", "127.8.9.1:65535", "localhost:80", "[::1]:80", "unix:a"}) {
    EXPECT_TRUE(ParseAddress(text).value().IsLocal()) << text;
    EXPECT_EQ(ParseAddress(text).value().ToString(), text);
  }
  for (const char* text : {"0.0.0.0:80", "[::]:80", "192.0.2.1:80", "127.0.0.1.example:80"}) {
    EXPECT_FALSE(ParseAddress(text).value().IsLocal()) << text;
  }
}

TEST(AddressTest, RefusesOtherSpellings) {
  for (const char* text : {"", "80", ":80", "localhost", "localhost:", "localhost:65536",
                           "localhost:-1", "::1:80", "unix:", "http://localhost:80"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(ParseAddress(text).status())) << text;
  }
  EXPECT_TRUE(ParseAddress("unix:" + std::string(107, 'a')).ok());
  EXPECT_FALSE(ParseAddress("unix:" + std::string(108, 'a')).ok());
}

}  // namespace
}  // namespace opkiln
