#include "tests/compiler/backends/aarch64/emulator.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/file_descriptor.h"
#include "base/process.h"
#include "base/status_macros.h"
#include "tests/compiler/backends/aarch64/protocol.h"

namespace opkiln::testing {
namespace {

constexpr const char* kQemu = "../conda/bin/qemu-execve-aarch64";

absl::Time Deadline() { return absl::Now() + absl::Minutes(5); }

}  // namespace

absl::StatusOr<std::string> Aarch64Emulator::HostTarget() {
  OPKILN_RETURN_IF_ERROR(EnsureStarted());
  return host_target_;
}

absl::StatusOr<std::vector<Tensor>> Aarch64Emulator::Launch(std::string_view artifact,
                                                            std::vector<Tensor> arguments) {
  std::string request;
  AppendField(request, artifact);
  for (const Tensor& tensor : arguments) {
    AppendField(request, std::array{tensor.type.dtype});
    AppendField(request, Sizes(tensor.type.shape));
    AppendField(request, Sizes(tensor.strides));
    AppendField(request, tensor.bytes);
  }
  OPKILN_RETURN_IF_ERROR(EnsureStarted());
  OPKILN_RETURN_IF_ERROR(channel_.Send(request, Deadline()));
  OPKILN_ASSIGN_OR_RETURN(const std::string reply, Receive());

  FieldReader fields(reply);
  if (const std::string_view error = fields.Next(); !error.empty()) {
    return absl::InvalidArgumentError(error);
  }
  for (Tensor& tensor : arguments) tensor.bytes = fields.NextArray<std::byte>();
  return arguments;
}

absl::Status Aarch64Emulator::EnsureStarted() {
  if (pid_ != 0) return absl::OkStatus();
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return absl::ErrnoToStatus(errno, "socketpair");
  }
  channel_ = Channel(FileDescriptor(ends[0]));
  absl::StatusOr<pid_t> pid =
      Spawn({kQemu, "-cpu", "cortex-a57", "tests/compiler/backends/aarch64/runner"},
            {.descriptors = {{ends[1], STDIN_FILENO}, {ends[1], STDOUT_FILENO}}});
  close(ends[1]);
  OPKILN_ASSIGN_OR_RETURN(pid_, std::move(pid));
  OPKILN_ASSIGN_OR_RETURN(host_target_, Receive());
  return absl::OkStatus();
}

absl::StatusOr<std::string> Aarch64Emulator::Receive() {
  absl::StatusOr<std::string> message = channel_.Receive(Deadline());
  if (message.ok()) return message;
  Stop();
  return absl::InternalError(
      absl::StrCat("the runner crashed or hung: ", message.status().message()));
}

void Aarch64Emulator::Stop() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
  pid_ = 0;
}

}  // namespace opkiln::testing
