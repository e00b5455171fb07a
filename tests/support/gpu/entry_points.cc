// A CUDA driver that hands each call, by name, to one function.

#include <cstdint>

namespace {

// The driver's arguments are all integers or pointers, so each arrives in a register. Those that a
// function lacks, and the upper half of an int, hold garbage.
using Handler = int (*)(const char* name, uint64_t a, uint64_t b, uint64_t c);

Handler handler = nullptr;

}  // namespace

extern "C" void SetHandler(Handler function) { handler = function; }

#define OPKILN_FORWARD(name) \
  extern "C" int name(uint64_t a, uint64_t b, uint64_t c) { return handler(#name, a, b, c); }

OPKILN_FORWARD(cuCtxGetCurrent)
OPKILN_FORWARD(cuCtxGetDevice)
OPKILN_FORWARD(cuCtxGetId)
OPKILN_FORWARD(cuCtxPopCurrent_v2)
OPKILN_FORWARD(cuCtxPushCurrent_v2)
OPKILN_FORWARD(cuCtxSetCurrent)
OPKILN_FORWARD(cuDeviceGetAttribute)
OPKILN_FORWARD(cuDevicePrimaryCtxRetain)
OPKILN_FORWARD(cuDriverGetVersion)
OPKILN_FORWARD(cuEventCreate)
OPKILN_FORWARD(cuEventDestroy_v2)
OPKILN_FORWARD(cuEventElapsedTime)
OPKILN_FORWARD(cuEventQuery)
OPKILN_FORWARD(cuEventRecord)
OPKILN_FORWARD(cuEventSynchronize)
OPKILN_FORWARD(cuGetErrorString)
OPKILN_FORWARD(cuInit)
OPKILN_FORWARD(cuLaunchKernelEx)
OPKILN_FORWARD(cuMemAllocAsync)
OPKILN_FORWARD(cuMemAlloc_v2)
OPKILN_FORWARD(cuMemFreeAsync)
OPKILN_FORWARD(cuMemFree_v2)
OPKILN_FORWARD(cuMemHostAlloc)
OPKILN_FORWARD(cuMemcpyDtoH_v2)
OPKILN_FORWARD(cuMemcpyHtoD_v2)
OPKILN_FORWARD(cuModuleGetFunction)
OPKILN_FORWARD(cuModuleLoadData)
OPKILN_FORWARD(cuModuleUnload)
OPKILN_FORWARD(cuStreamIsCapturing)
OPKILN_FORWARD(cuThreadExchangeStreamCaptureMode)
