#include "tests/cli/cli_fixture.h"

#include <sys/wait.h>

#include <cstdint>
#include <cstdio>

#include "absl/strings/str_format.h"
#include "base/file.h"

namespace opkiln {

void CliTest::TearDown() { Shell("opkiln stop"); }

Outcome CliTest::Shell(const std::string& command) const {
  const std::string script = absl::StrFormat(
      "unset OPKILN_SERVER; export ROOT=\"$PWD\" PATH=\"$PWD/bin:$PATH\"; cd '%s' || exit\n"
      "export OPKILN_HOME=\"$PWD/home\"; { %s\n} 2>.stderr",
      folder_.path().string(), command);
  Outcome outcome;
  // NOLINTNEXTLINE(bugprone-command-processor): these tests use the programs as a shell does.
  FILE* pipe = popen(script.c_str(), "r");
  for (int byte = 0; (byte = std::fgetc(pipe)) != EOF;) outcome.out += static_cast<char>(byte);
  const int status = pclose(pipe);
  outcome.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  outcome.err = Read(".stderr");
  return outcome;
}

std::string CliTest::Succeeds(const std::string& command) const {
  const Outcome outcome = Shell(command);
  EXPECT_EQ(outcome.exit_code, 0) << command;
  EXPECT_EQ(outcome.err, "") << command;
  return outcome.out;
}

void CliTest::Fails(const std::string& command, int exit_code, const std::string& message) const {
  const Outcome outcome = Shell(command);
  EXPECT_EQ(outcome.exit_code, exit_code) << command;
  EXPECT_PRED_FORMAT2(testing::IsSubstring, message, outcome.err) << command;
}

void CliTest::Write(const std::string& path, std::string_view contents) const {
  std::filesystem::create_directories(PathOf(path).parent_path());
  EXPECT_EQ(WriteFile(PathOf(path), {contents}), absl::OkStatus());
}

std::string CliTest::Read(const std::string& path) const {
  return ReadFile(PathOf(path), SIZE_MAX).value();
}

std::string JsonField(const std::string& json, const std::string& key) {
  const size_t found = json.find('"' + key + "\":");
  if (found == std::string::npos) {
    ADD_FAILURE() << "no " << key << " in " << json;
    return "";
  }
  const size_t begin = json.find_first_not_of('"', found + key.size() + 3);
  return json.substr(begin, json.find_first_of("\",}", begin) - begin);
}

}  // namespace opkiln
