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

  // Copies the inputs to the device, for the next launch.
  virtual absl::Status Upload() { return absl::OkStatus(); }
  // Runs the kernel to its end, and returns how long that took.
  virtual absl::StatusOr<absl::Duration> Launch() = 0;
  // Copies outputs and assigned inputs back.
  virtual absl::Status Download() { return absl::OkStatus(); }
  // Statistics of the last launch, in whole lines.
  virtual std::string Report() const { return ""; }
};

// `tensors` come from `AllocateTensors` and must outlive the result. Zero `threads` means all
// cores.
absl::StatusOr<std::unique_ptr<Execution>> PrepareExecution(const client::CompiledKernel& kernel,
                                                            std::span<const HostTensor> tensors,
                                                            int threads);

}  // namespace opkiln::cli

#endif  // OPKILN_CLI_EXECUTION_H_
