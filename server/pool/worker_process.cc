#include "server/pool/worker_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace opkiln {

absl::StatusOr<std::unique_ptr<WorkerProcess>> WorkerProcess::Spawn(const WorkerCommand& command) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return absl::ErrnoToStatus(errno, "socketpair");
  }
  FileDescriptor ours(ends[0]);
  const FileDescriptor theirs(ends[1]);

  posix_spawn_file_actions_t files;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&files);
  posix_spawnattr_init(&attributes);
  const absl::Cleanup release = [&] {
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
  };
  // The worker must not hold the server's stdout. It closes the other descriptors itself.
  posix_spawn_file_actions_adddup2(&files, theirs.get(), kWorkerChannelFd);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  // In a process group of its own, it is spared the Ctrl-C that makes the server finish its calls.
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

  std::string path = command.program.string();
  std::string flag(kWorkerChildFlag);
  std::string ptxas = command.ptxas;
  const std::array<char*, 4> arguments = {path.data(), flag.data(), ptxas.data(), nullptr};
  pid_t pid = 0;
  const int error = posix_spawn(&pid, path.c_str(), &files, &attributes, arguments.data(), environ);
  if (error != 0) return absl::ErrnoToStatus(error, "posix_spawn");
  // Set before its first job. This fails only if it has ended already, or has a lower limit.
#ifndef OPKILN_TSAN  // TSan's shadow memory would count.
  const rlimit memory = {.rlim_cur = command.max_bytes, .rlim_max = command.max_bytes};
  prlimit(pid, RLIMIT_DATA, &memory, nullptr);
#endif
  return std::make_unique<WorkerProcess>(pid, Channel(std::move(ours)));
}

WorkerProcess::~WorkerProcess() {
  if (!reaped_) Reap();
}

void WorkerProcess::Kill() const {
  kill(-pid_, SIGKILL);                // Its group, so its assembler too.
  shutdown(channel_.fd(), SHUT_RDWR);  // A child of the worker might hold the other end open.
}

std::string WorkerProcess::Reap() {
  Kill();
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  reaped_ = true;
  return WIFSIGNALED(status) ? absl::StrCat("signal ", WTERMSIG(status))
                             : absl::StrCat("exit code ", WEXITSTATUS(status));
}

}  // namespace opkiln
