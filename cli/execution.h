// Running a kernel on the device of its target. The commands know nothing else about devices.

#ifndef OPKILN_CLI_EXECUTION_H_
#define OPKILN_CLI_EXECUTION_H_

#include <memory>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cli/host_tensor.h"
#include "client/kernel.h"

namespace opkiln::cli {

// A loaded kernel, bound to its tensors. A CPU works on them in place; a device with memory of its
// own works on copies.
class Execution {
 public:
  virtual ~Execution() = default;

  // Makes the inputs' present values those that the next launch sees.
  virtual absl::Status Upload() = 0;
  // Runs the kernel to its end, and returns how long that took.
  virtual absl::StatusOr<absl::Duration> Launch() = 0;
  // Brings outputs and assigned inputs back.
  virtual absl::Status Download() = 0;
  // What the device has to say of the last launch, in whole lines.
  virtual std::string Report() const { return ""; }
};

// `tensors` are those of `AllocateTensors(kernel)` and must outlive the result. Zero `threads`
// stands for all cores.
absl::StatusOr<std::unique_ptr<Execution>> PrepareExecution(const client::CompiledKernel& kernel,
                                                            std::span<const HostTensor> tensors,
                                                            int threads);

}  // namespace opkiln::cli

#endif  // OPKILN_CLI_EXECUTION_H_
