#include <unistd.h>

#include <set>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tests/cli/cli_fixture.h"

namespace opkiln {
namespace {

namespace fs = std::filesystem;

class UserServerTest : public CliTest {
 protected:
  void SetUp() override { Write("g.okg", "input x: f32[3]\noutput y = x * 2\n"); }

  std::string Status(const std::string& field, const std::string& program = "opkiln") const {
    return JsonField(Succeeds(program + " status --json"), field);
  }

  // The values of `field` that sixteen simultaneous runs of `command` print.
  std::set<std::string> Race(const std::string& command, const std::string& field) const {
    const std::string out = Succeeds("for i in $(seq 16); do " + command + " --json & done; wait");
    const std::vector<std::string> lines = absl::StrSplit(out, '\n', absl::SkipEmpty());
    EXPECT_EQ(lines.size(), 16U);
    std::set<std::string> values;
    for (const std::string& line : lines) values.insert(JsonField(line, field));
    return values;
  }

  // Makes `folder` an installation of another compiler release, by changing only the fingerprint.
  void InstallRelease(const std::string& folder, const std::string& ours,
                      const std::string& theirs) const {
    for (const std::string name : {"opkiln", "opkiln-server", "opkiln-worker"}) {
      const fs::path path = fs::path(folder) / name;
      Write(path, absl::StrReplaceAll(Read(fs::absolute("bin/" + name)), {{ours, theirs}}));
      permissions(PathOf(path), fs::perms::owner_all);
    }
  }
};

TEST_F(UserServerTest, RacingStartersShareOneServerAndOneCompile) {
  EXPECT_EQ(Race("opkiln compile g.okg", "digest").size(), 1U);
  EXPECT_EQ(Status("compiles"), "1");
  EXPECT_FALSE(exists(PathOf("home/server.log.1")));  // Only one was ever started.
}

TEST_F(UserServerTest, StartPrintsTheAddressAndKeepsARunningServer) {
  const std::string address = "unix:" + PathOf("home/server.sock").string() + "\n";
  EXPECT_EQ(Succeeds("OPKILN_SERVER=unix:absent.sock opkiln start"), address);
  EXPECT_TRUE(exists(PathOf("home/server.sock")));
  const std::string pid = Status("pid", "opkiln --server $(opkiln start)");
  EXPECT_EQ(Succeeds("opkiln-server --start-per-user"), address);
  EXPECT_EQ(Status("pid"), pid);
  Fails("OPKILN_HOME=g.okg opkiln start", 1, "Not a directory");
}

TEST_F(UserServerTest, KeepsNoneOfItsStartersDescriptors) {
  // `Shell` would wait for the server's idle timeout if it kept any copy of the pipe.
  const std::string pid = JsonField(Succeeds("opkiln status --json 2>&1 7>&1 8<g.okg"), "pid");
  const std::string descriptors = Succeeds("ls -l /proc/" + pid + "/fd");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "0 -> /dev/null", descriptors);
  EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "g.okg", descriptors);
  EXPECT_NE(getsid(std::stoi(pid)), getsid(0));
}

TEST_F(UserServerTest, StartsForACallerWithoutStandardInput) {
  Succeeds("opkiln run g.okg --check <&-");
}

TEST_F(UserServerTest, TheCacheOutlivesAStopAndAKill) {
  Succeeds("opkiln start && opkiln compile g.okg");
  Succeeds("opkiln stop && opkiln stop");
  EXPECT_FALSE(exists(PathOf("home/server.sock")));
  EXPECT_EQ(JsonField(Succeeds("opkiln compile g.okg --json"), "cache_hit"), "true");

  const std::string pid = Status("pid");
  Succeeds("kill -9 " + pid + " && test -S home/server.sock");
  EXPECT_EQ(JsonField(Succeeds("opkiln compile g.okg --json"), "cache_hit"), "true");
  EXPECT_NE(Status("pid"), pid);
}

TEST_F(UserServerTest, ReplacesAServerOfAnotherRelease) {
  Succeeds("opkiln compile g.okg");
  const std::string ours = Status("fingerprint");
  const std::string theirs(64, 'a');
  InstallRelease("other", ours, theirs);
  EXPECT_EQ(Race("other/opkiln status", "pid").size(), 1U);
  EXPECT_EQ(Status("fingerprint", "other/opkiln"), theirs);
  EXPECT_EQ(JsonField(Succeeds("other/opkiln compile g.okg --json"), "cache_hit"), "false");

  InstallRelease("other", ours, std::string(64, 'b'));  // An upgrade in place.
  EXPECT_EQ(Status("fingerprint", "other/opkiln"), std::string(64, 'b'));
  EXPECT_EQ(Status("fingerprint"), ours);
}

TEST_F(UserServerTest, KeepsAServerOfTheSameRelease) {
  const std::string pid = Status("pid");
  Succeeds(R"(mkdir copy && cp "$ROOT"/bin/* copy)");
  EXPECT_EQ(Status("pid", "copy/opkiln"), pid);
}

TEST_F(UserServerTest, WorksInAHomeWithALongAndOddName) {
  const std::string home = "OPKILN_HOME='" + std::string(150, 'h') + "/a b%20?#/' ";
  Succeeds(home + "opkiln run g.okg --check");
  Succeeds(home + "opkiln stop");
}

TEST_F(UserServerTest, KeepsItsFilesPrivateAndRefusesASharedHome) {
  Succeeds("umask 0 && opkiln compile g.okg");
  for (const char* path : {"home", "home/server.sock", "home/cache"}) {
    EXPECT_EQ(status(PathOf(path)).permissions() & ~fs::perms::owner_all, fs::perms::none) << path;
  }
  Fails("mkdir -m 777 shared && OPKILN_HOME=shared opkiln status", 1, "chmod 700");
  EXPECT_TRUE(is_empty(PathOf("shared")));
  Fails("OPKILN_HOME=g.okg opkiln status", 1, "Not a directory");
}

TEST_F(UserServerTest, SaysWhyTheServerCannotStart) {
  Succeeds(R"(mkdir part && cp "$ROOT"/bin/opkiln part)");
  Fails("PATH=/absent part/opkiln status", 1, "neither beside this program nor on PATH");
  Succeeds(R"(cp "$ROOT"/bin/opkiln-server part)");
  Fails("part/opkiln status", 1, "there is no opkiln-worker");
}

}  // namespace
}  // namespace opkiln
