// Keeps the tensors of queued kernels alive. DLPack lets a producer reuse a tensor's memory as soon
// as the consumer releases it, on any stream. All functions require the GIL, and none waits.

#ifndef OPKILN_PYTHON_NATIVE_QUEUED_ARGUMENTS_H_
#define OPKILN_PYTHON_NATIVE_QUEUED_ARGUMENTS_H_

#include <vector>

#include "python/native/argument.h"
#include "python/native/gpu_context.h"

namespace opkiln::python {

// Holds them until the work that is on `stream` now has ended. It holds nothing for a stream that
// is being captured: the owner of a CUDA graph keeps its tensors, since only it knows the last
// replay.
Status HoldWhileQueued(const GpuContext& context, Handle stream, std::vector<Argument> arguments);

// Releases those of this context whose kernels have ended.
void ReleaseEnded(const GpuContext& context);
// The same on each GPU, for the context that a launch from this thread would use there.
void ReleaseEndedOnAllGpus();

}  // namespace opkiln::python

#endif  // OPKILN_PYTHON_NATIVE_QUEUED_ARGUMENTS_H_
