#ifndef OPKILN_SERVER_POOL_WORKER_PROCESS_H_
#define OPKILN_SERVER_POOL_WORKER_PROCESS_H_

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "server/pool/channel.h"

namespace opkiln {

struct WorkerCommand {
  std::filesystem::path program;
  std::string fingerprint;  // A worker that reports another is not used.
  uint64_t max_bytes = 0;
  std::string ptxas;  // Empty if there is none.
};

// Owns a child process and the channel to it. The destructor kills and reaps the child.
class WorkerProcess {
 public:
  // The calling thread must outlive the worker, which the kernel kills when that thread ends.
  static absl::StatusOr<std::unique_ptr<WorkerProcess>> Spawn(const WorkerCommand& command);

  WorkerProcess(pid_t pid, Channel channel) : pid_(pid), channel_(std::move(channel)) {}
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  pid_t pid() const { return pid_; }
  Channel& channel() { return channel_; }

  // Ends any wait on the channel. Any thread may call it, but not during or after `Reap`.
  void Kill() const;

  // Kills the child if it still runs, and says how it ended, such as "signal 11". Call it once.
  std::string Reap();

 private:
  const pid_t pid_;
  Channel channel_;
  bool reaped_ = false;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_POOL_WORKER_PROCESS_H_
