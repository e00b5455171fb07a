#include "server/pool/worker_process.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "base/process.h"
#include "base/status_macros.h"

namespace opkiln {

absl::StatusOr<std::unique_ptr<WorkerProcess>> WorkerProcess::Spawn(const WorkerCommand& command) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return absl::ErrnoToStatus(errno, "socketpair");
  }
  FileDescriptor ours(ends[0]);
  const FileDescriptor theirs(ends[1]);

  const FileDescriptor no_input(open("/dev/null", O_RDONLY | O_CLOEXEC));
  // The worker must not hold the server's stdout, nor get the Ctrl-C that makes the server finish
  // its calls. It closes the other descriptors itself.
  const SpawnOptions options = {.descriptors = {{theirs.get(), kWorkerChannelFd},
                                                {no_input.get(), STDIN_FILENO},
                                                {STDERR_FILENO, STDOUT_FILENO}},
                                .has_own_group = true};
  OPKILN_ASSIGN_OR_RETURN(
      const pid_t pid,
      opkiln::Spawn({command.program, std::string(kWorkerChildFlag), command.ptxas}, options));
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
