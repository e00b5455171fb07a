#ifndef OPKILN_TESTS_COMPILER_BACKENDS_AARCH64_EMULATOR_H_
#define OPKILN_TESTS_COMPILER_BACKENDS_AARCH64_EMULATOR_H_

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/interpreter/tensor.h"
#include "server/pool/channel.h"

namespace opkiln::testing {

// The runner under qemu, on a CPU with nothing newer than ARMv8.0. It starts on first use, and
// again after a kernel has crashed it. Not thread-safe.
class Aarch64Emulator {
 public:
  Aarch64Emulator() = default;
  ~Aarch64Emulator() { Stop(); }

  Aarch64Emulator(const Aarch64Emulator&) = delete;
  Aarch64Emulator& operator=(const Aarch64Emulator&) = delete;

  // What "host" stands for there.
  absl::StatusOr<std::string> HostTarget();

  // Gives the arguments after the launch. The kernel runs twice: with a guard page after each
  // buffer and one thread, then with one before, three threads and an odd float mode. Differing
  // results and the runtime's errors are INVALID_ARGUMENT.
  absl::StatusOr<std::vector<Tensor>> Launch(std::string_view artifact,
                                             std::vector<Tensor> arguments);

 private:
  absl::Status EnsureStarted();
  absl::StatusOr<std::string> Receive();
  void Stop();

  pid_t pid_ = 0;  // Zero while it is not running.
  Channel channel_{FileDescriptor()};
  std::string host_target_;
};

}  // namespace opkiln::testing

#endif  // OPKILN_TESTS_COMPILER_BACKENDS_AARCH64_EMULATOR_H_
