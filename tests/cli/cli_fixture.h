// Runs the real programs from a shell, as a user does.

#ifndef OPKILN_TESTS_CLI_CLI_FIXTURE_H_
#define OPKILN_TESTS_CLI_CLI_FIXTURE_H_

#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <string_view>

#include "tests/support/scratch_directory.h"

namespace opkiln {

struct Outcome {
  int exit_code = 0;
  std::string out;
  std::string err;
};

// Each test has an empty working folder, with OPKILN_HOME at "home" inside it, the programs on
// PATH, and the checkout's files below $ROOT. Paths are relative to the working folder.
class CliTest : public testing::Test {
 protected:
  void TearDown() override;

  // Returns only when nothing holds the command's stdout any more.
  Outcome Shell(const std::string& command) const;

  // Expects success with nothing on stderr, and returns stdout.
  std::string Succeeds(const std::string& command) const;
  // Expects the exit code, and `message` on stderr.
  void Fails(const std::string& command, int exit_code, const std::string& message) const;

  std::filesystem::path PathOf(const std::string& path) const { return folder_.path() / path; }
  void Write(const std::string& path, std::string_view contents) const;
  std::string Read(const std::string& path) const;

 private:
  ScratchDirectory folder_;
};

// The value of a key in one of the CLI's flat JSON objects, without quotes.
std::string JsonField(const std::string& json, const std::string& key);

}  // namespace opkiln

#endif  // OPKILN_TESTS_CLI_CLI_FIXTURE_H_
