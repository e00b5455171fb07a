#include "client/server_process.h"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/file.h"

namespace opkiln::client {
namespace {

// A server gives its open calls 5 s.
constexpr absl::Duration kTimeToLeave = absl::Seconds(6);

bool IsServerOf(const Home& home, pid_t pid) {
  const std::string process = absl::StrCat("/proc/", pid);
  std::error_code ignored;
  if (!std::filesystem::equivalent(process + "/cwd", home.path(), ignored)) return false;
  const std::vector<std::string> words =
      absl::StrSplit(ReadFile(process + "/cmdline", 8192).value_or(""), '\0');
  return words.size() > 2 && words[1] == "--listen" && words[2] == kUserServerAddress;
}

// Its other threads hold its locks for a moment after the first has ended.
bool HasThreads(pid_t pid) {
  std::error_code error;
  std::filesystem::directory_iterator thread(absl::StrCat("/proc/", pid, "/task"), error);
  return !error && thread != end(thread) && thread.increment(error) != end(thread);
}

}  // namespace

void EndServerProcesses(const Home& home, absl::Time deadline) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end;
       entry.increment(error)) {
    pid_t pid = 0;
    if (!absl::SimpleAtoi(entry->path().filename().native(), &pid) || !IsServerOf(home, pid))
      continue;
    kill(pid, SIGTERM);
    kill(pid, SIGCONT);
    const absl::Time last_chance =
        absl::Now() + std::min(kTimeToLeave, (deadline - absl::Now()) / 2);
    while ((IsServerOf(home, pid) || HasThreads(pid)) && absl::Now() < deadline) {
      if (absl::Now() > last_chance && IsServerOf(home, pid)) kill(pid, SIGKILL);
      absl::SleepFor(absl::Milliseconds(5));
    }
  }
}

}  // namespace opkiln::client
