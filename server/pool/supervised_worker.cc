#include "server/pool/supervised_worker.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "server/telemetry/log.h"

namespace opkiln {
namespace {

constexpr int kAttempts = 2;
// Loading LLVM from a cold network file system can take many seconds.
constexpr absl::Duration kStartTimeout = absl::Seconds(60);
// Keeps a program that dies right after starting from being restarted in a tight loop.
constexpr absl::Duration kIdleRestartInterval = absl::Seconds(1);

}  // namespace

absl::Status SupervisedWorker::EnsureStarted() {
  if (stopped()) return Stopping();
  if (process_ != nullptr) return absl::OkStatus();
  absl::Status started = Start();
  const absl::MutexLock lock(mutex_);
  is_ready_ = started.ok();
  problem_ = started;
  return started;
}

absl::Status SupervisedWorker::Start() {
  const auto failure = [this](std::string_view cause) {
    return absl::UnavailableError(
        absl::StrCat("cannot start the worker ", command_.program.string(), ": ", cause));
  };
  started_at_ = absl::Now();
  absl::StatusOr<std::unique_ptr<WorkerProcess>> process = WorkerProcess::Spawn(command_);
  if (!process.ok()) return failure(process.status().message());
  {
    const absl::MutexLock lock(mutex_);
    if (stopped_) return Stopping();
    process_ = *std::move(process);
  }
  const absl::StatusOr<std::string> theirs =
      process_->channel().Receive(started_at_ + kStartTimeout);
  if (theirs.ok() && *theirs == command_.fingerprint) return absl::OkStatus();
  const std::string end = Reap();
  if (absl::IsDeadlineExceeded(theirs.status())) return failure(theirs.status().message());
  if (!theirs.ok()) return failure("it ended with " + end);
  return absl::FailedPreconditionError(absl::StrCat(
      "the worker ", command_.program.string(),
      " is of another build than the server; if opkiln was upgraded, restart the server"));
}

absl::StatusOr<v1::JobResult> SupervisedWorker::Run(const Executor::Task& task,
                                                    absl::Duration timeout) {
  const std::string message = task.job.SerializeAsString();
  for (int attempt = 1;; ++attempt) {
    OPKILN_RETURN_IF_ERROR(EnsureStarted());
    absl::StatusOr<v1::JobResult> result = Exchange(message, absl::Now() + timeout);
    if (result.ok()) return result;
    absl::Status error = Retire(result.status(), task.origin.request_id);
    // A hang is not tried again if nobody waits for the result.
    if (attempt == kAttempts || (absl::IsDeadlineExceeded(error) && !task.still_wanted()))
      return error;
  }
}

void SupervisedWorker::Idle(int wake_fd) {
  while (true) {
    if (process_ == nullptr) {
      if (AwaitDescriptor(wake_fd, POLLIN, started_at_ + kIdleRestartInterval).ok()) return;
      if (EnsureStarted().ok() || stopped()) return;
      continue;
    }
    // An idle worker says nothing, so any event on its channel is its end.
    std::array<pollfd, 2> watched = {
        {{.fd = process_->channel().fd(), .events = POLLIN}, {.fd = wake_fd, .events = POLLIN}}};
    TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), -1));
    if (watched[0].revents == 0) return;
    Retire(absl::UnavailableError("the channel is closed"), /*request_id=*/"").IgnoreError();
  }
}

void SupervisedWorker::Stop() {
  const absl::MutexLock lock(mutex_);
  stopped_ = true;
  if (process_ != nullptr) process_->Kill();
}

std::optional<int> SupervisedWorker::pid() const {
  const absl::MutexLock lock(mutex_);
  return is_ready_ ? std::optional(process_->pid()) : std::nullopt;
}

absl::Status SupervisedWorker::problem() const {
  const absl::MutexLock lock(mutex_);
  return problem_;
}

absl::StatusOr<v1::JobResult> SupervisedWorker::Exchange(const std::string& job,
                                                         absl::Time deadline) {
  OPKILN_RETURN_IF_ERROR(process_->channel().Send(job, deadline));
  OPKILN_ASSIGN_OR_RETURN(const std::string reply, process_->channel().Receive(deadline));
  v1::JobResult result;
  if (!result.ParseFromString(reply)) return absl::UnavailableError("its reply is malformed");
  return result;
}

absl::Status SupervisedWorker::Retire(const absl::Status& failure, std::string_view request_id) {
  const std::string pid = absl::StrCat(process_->pid());
  const std::string end = Reap();
  if (stopped()) return Stopping();
  if (absl::IsDeadlineExceeded(failure)) {
    Log(absl::LogSeverity::kWarning, "killed a worker that overran the compile timeout",
        {{"request_id", request_id}, {"worker", pid}});
    metrics_.CountWorkerRestart(WorkerFault::kTimeout);
    return absl::DeadlineExceededError("the compile overran the server's --compile-timeout");
  }
  Log(absl::LogSeverity::kWarning, "lost a worker",
      {{"request_id", request_id}, {"worker", pid}, {"end", end}, {"error", failure.message()}});
  metrics_.CountWorkerRestart(WorkerFault::kCrash);
  return absl::InternalError(absl::StrCat(
      "the compiler crashed on this graph or passed --worker-memory, and again on a fresh worker (",
      end, ")"));
}

std::string SupervisedWorker::Reap() {
  std::unique_ptr<WorkerProcess> process;
  {
    // Once reaped, its pid may be anyone's, so `Stop` must no longer see it.
    const absl::MutexLock lock(mutex_);
    process = std::move(process_);
    is_ready_ = false;
  }
  return process->Reap();
}

bool SupervisedWorker::stopped() const {
  const absl::MutexLock lock(mutex_);
  return stopped_;
}

}  // namespace opkiln
