// The runtime's entry point: an artifact's bytes in, a callable kernel out.

#ifndef OPKILN_CLIENT_RUNTIME_KERNEL_H_
#define OPKILN_CLIENT_RUNTIME_KERNEL_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "abi/artifact.h"
#include "client/runtime/code_image.h"
#include "client/runtime/launch_plan.h"
#include "client/runtime/signature.h"
#include "client/runtime/status.h"
#include "client/runtime/task_runner.h"

namespace opkiln::runtime {

// Machine code for this CPU. Movable; it owns a mapping and no file descriptor.
class Kernel {
 public:
  // Checks format, ABI version, architecture and CPU features, and maps the code. The checks find
  // accidents, not attacks: an artifact is native code, so load only those that you trust.
  // `argument_names`, by slot, are for messages. `name` is for perf, if $OPKILN_PERF_MAP is 1.
  static Result<Kernel> Load(std::string_view artifact,
                             std::vector<std::string> argument_names = {},
                             std::string_view name = "opkiln::kernel");

  const std::string& target() const { return target_; }
  const std::vector<abi::Argument>& arguments() const { return signature_.arguments(); }

  // Tells the shapes of outputs, if they depend on the inputs'.
  const Signature& signature() const { return signature_; }

  // Runs the kernel on one tensor per argument, and returns when it has ended. Without a runner it
  // uses only the calling thread; the results are the same bytes either way. After kKernelFailed or
  // kOutOfMemory, written tensors hold unspecified values.
  //
  // Thread-safe. Each thread keeps the largest scratch memory that it has needed, so repeated
  // launches allocate nothing.
  Status Launch(std::span<const TensorRef> tensors, TaskRunner* runner = nullptr) const;

 private:
  Kernel(std::string target, Signature signature, CodeImage code, LaunchPlan plan);

  std::string target_;
  Signature signature_;
  CodeImage code_;
  LaunchPlan plan_;
};

}  // namespace opkiln::runtime

#endif  // OPKILN_CLIENT_RUNTIME_KERNEL_H_
