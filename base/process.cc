#include "base/process.h"

#include <sched.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>

#include "base/file_descriptor.h"

namespace opkiln {

absl::StatusOr<pid_t> Spawn(std::vector<std::string> command, const SpawnOptions& options) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const auto& [from, to] : options.descriptors)
    posix_spawn_file_actions_adddup2(&files, from, to);
  if (options.closes_others) {
    for (int file = HighestDescriptor(); file > STDERR_FILENO; --file)
      posix_spawn_file_actions_addclose(&files, file);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(
      &attributes, POSIX_SPAWN_SETSIGMASK | (options.has_own_group ? POSIX_SPAWN_SETPGROUP : 0));

  std::vector<char*> words(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
  pid_t pid = 0;
  const auto spawn = options.searches_path ? posix_spawnp : posix_spawn;
  const int error = spawn(&pid, words[0], &files, &attributes, words.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot run " + command[0]);
  return pid;
}

void YieldToShortTasks() {
  // As sched_setattr(2) has it. glibc declares neither the call nor this before 2.41.
  struct Attributes {
    uint32_t size = sizeof(Attributes);
    uint32_t policy = SCHED_BATCH;
    uint64_t flags = 0;
    int32_t nice = getpriority(PRIO_PROCESS, 0);
    uint32_t priority = 0;
    uint64_t time_slice_ns = 20'000'000;  // A thread with a shorter slice may interrupt.
    uint64_t deadline = 0;
    uint64_t period = 0;
  };
  Attributes attributes;
  if (sched_getscheduler(0) == SCHED_OTHER) syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace opkiln
