// How a kernel that fails on a GPU is found out later. All functions are thread-safe.

#ifndef OPKILN_PYTHON_NATIVE_GPU_FAILURES_H_
#define OPKILN_PYTHON_NATIVE_GPU_FAILURES_H_

#include <string>

#include "abi/artifact.h"
#include "client/runtime/status.h"
#include "python/native/gpu_context.h"

namespace opkiln::python {

// A word for one kernel to report its failures in. It lies in host memory that the GPU can write,
// so reading it needs no copy and no wait. It is never freed, since a CUDA graph may have captured
// it.
Result<abi::StepStatus*> NewStatusWord(const GpuContext& context, std::string kernel_name);

// kKernelFailed, once, if a kernel has failed on any GPU. It does not wait for those that run.
Status TakeGpuFailure();

}  // namespace opkiln::python

#endif  // OPKILN_PYTHON_NATIVE_GPU_FAILURES_H_
