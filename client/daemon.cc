#include "client/daemon.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/file.h"
#include "base/file_descriptor.h"
#include "client/runtime/cores.h"

namespace opkiln::client {
namespace {

namespace fs = std::filesystem;

// Everything that the child needs, made before the fork.
struct Launch {
  std::vector<char*> arguments;
  const char* folder = nullptr;
  std::array<int, 3> standard_streams{};
  int highest_descriptor = 0;
  std::optional<runtime::CoreMask> cores;
};

// Runs between fork and exec in a process with threads, so it makes only async-signal-safe calls.
[[noreturn]] void BecomeDaemon(Launch& launch) {
  setsid();
  if (fork() != 0) _exit(0);
  // If the caller had closed a standard stream, one of ours has its number. Move them clear first.
  for (int& stream : launch.standard_streams) stream = fcntl(stream, F_DUPFD_CLOEXEC, 3);
  for (int i = 0; i < 3; ++i) dup2(launch.standard_streams[i], i);
  for (int i = 3; i <= launch.highest_descriptor; ++i) close(i);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  for (const int number : {SIGCHLD, SIGINT, SIGTERM}) std::signal(number, SIG_DFL);
  umask(077);
  if (launch.cores) sched_setaffinity(0, sizeof *launch.cores, launch.cores->data());
  if (chdir(launch.folder) == 0) execv(launch.arguments[0], launch.arguments.data());
  constexpr std::string_view kReason = "the system cannot execute it\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kReason.data(), kReason.size());
  _exit(127);
}

absl::Status EndedEarly(const Daemon& daemon) {
  constexpr size_t kQuotedBytes = 1000;
  const std::string log = ReadFile(daemon.log, size_t{1} << 20).value_or("");
  std::string_view reason = absl::StripAsciiWhitespace(log);
  if (reason.size() > kQuotedBytes) reason = reason.substr(reason.size() - kQuotedBytes);
  return absl::FailedPreconditionError(absl::StrCat(
      daemon.command[0], " failed to start: ", reason.empty() ? "it gave no reason" : reason,
      " (from ", daemon.log, ")"));
}

absl::StatusOr<std::string> ReadFirstLine(const Daemon& daemon, int pipe, absl::Time deadline) {
  std::string text;
  while (text.find('\n') == std::string::npos) {
    const int64_t wait_ms = absl::ToInt64Milliseconds(deadline - absl::Now());
    if (wait_ms <= 0) {
      return absl::DeadlineExceededError(
          absl::StrCat(daemon.command[0], " did not start in time; see ", daemon.log));
    }
    pollfd readable{.fd = pipe, .events = POLLIN};
    if (poll(&readable, 1, static_cast<int>(std::min<int64_t>(wait_ms, INT_MAX))) <= 0) continue;
    std::array<char, 256> chunk{};
    const ssize_t count = TEMP_FAILURE_RETRY(read(pipe, chunk.data(), chunk.size()));
    if (count <= 0) return EndedEarly(daemon);
    text.append(chunk.data(), count);
  }
  return text.substr(0, text.find('\n'));
}

}  // namespace

std::optional<std::string> FindProgram(std::string_view name) {
  std::error_code error;
  std::vector<std::string> folders =
      absl::StrSplit(absl::NullSafeStringView(std::getenv("PATH")), ':');
  folders.insert(folders.begin(), fs::read_symlink("/proc/self/exe", error).parent_path());
  for (const std::string& folder : folders) {
    if (folder.empty()) continue;
    fs::path path = fs::absolute(fs::path(folder) / name, error);
    if (fs::is_regular_file(path, error) && access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

absl::StatusOr<std::string> StartDaemon(const Daemon& daemon, absl::Time deadline) {
  const FileDescriptor log(
      open(daemon.log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600));
  if (!log.valid()) return absl::ErrnoToStatus(errno, "cannot write " + daemon.log);
  const FileDescriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  std::array<int, 2> ends{};
  if (!nothing.valid() || pipe2(ends.data(), O_CLOEXEC) != 0) {
    return absl::ErrnoToStatus(errno, "cannot start " + daemon.command[0]);
  }
  const FileDescriptor from_daemon(ends[0]);
  {
    const FileDescriptor to_caller(ends[1]);
    std::vector<std::string> command = daemon.command;
    Launch launch{.folder = daemon.folder.c_str(),
                  .standard_streams = {nothing.get(), to_caller.get(), log.get()},
                  .highest_descriptor = HighestDescriptor()};
    if (runtime::IsOpenMpBindingOn()) launch.cores = runtime::AllCores();
    for (std::string& word : command) launch.arguments.push_back(word.data());
    launch.arguments.push_back(nullptr);

    const pid_t child = fork();
    if (child < 0) return absl::ErrnoToStatus(errno, "cannot start " + daemon.command[0]);
    if (child == 0) BecomeDaemon(launch);
    TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  }
  return ReadFirstLine(daemon, from_daemon.get(), deadline);
}

}  // namespace opkiln::client
