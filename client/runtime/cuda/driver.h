// The part of the CUDA driver that opkiln uses. It is opened on first use, so nothing needs CUDA to
// build, or to run on a CPU.

#ifndef OPKILN_CLIENT_RUNTIME_CUDA_DRIVER_H_
#define OPKILN_CLIENT_RUNTIME_CUDA_DRIVER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/owned.h"
#include "client/runtime/status.h"

namespace opkiln::runtime::cuda {

// A CUcontext, CUmodule, CUfunction, CUstream or CUevent.
using Handle = void*;

// A CUlaunchAttribute whose value is an int.
struct LaunchAttribute {
  int id = 0;
  alignas(8) std::array<int, 16> value = {};
};

// A CUlaunchConfig.
struct LaunchConfig {
  std::array<unsigned, 3> blocks = {};
  std::array<unsigned, 3> threads = {};
  unsigned shared_bytes = 0;
  Handle stream = nullptr;
  const LaunchAttribute* attributes = nullptr;
  unsigned attribute_count = 0;
};

// Each function returns a CUresult. A CUdeviceptr is passed as a pointer, which has its size.
struct Driver {
  // kUnsupported without a driver or a GPU. Thread-safe; the driver stays loaded.
  static const Result<Driver>& Get();

  // Turns a CUresult into "cannot ACTION: the driver's words".
  Status Check(int result, std::string_view action) const;

  int (*init)(unsigned flags);
  int (*get_version)(int* version);
  int (*get_error_string)(int result, const char** text);
  int (*retain_primary_context)(Handle* context, int device);
  int (*set_current_context)(Handle context);
  int (*get_device_attribute)(int* value, int attribute, int device);
  int (*get_current_context)(Handle* context);
  int (*get_current_device)(int* device);
  int (*get_context_id)(Handle context, uint64_t* id);
  int (*push_context)(Handle context);
  int (*pop_context)(Handle* context);
  int (*exchange_capture_mode)(int* mode);
  int (*get_capture_status)(Handle stream, int* status);
  int (*load_module)(Handle* module, const void* image);
  int (*unload_module)(Handle module);
  int (*get_function)(Handle* function, Handle module, const char* name);
  int (*launch_kernel)(const LaunchConfig* config, Handle function, void** parameters,
                       void** extra);
  int (*allocate)(void** memory, size_t bytes);
  int (*free)(void* memory);
  int (*allocate_on_stream)(void** memory, size_t bytes, Handle stream);
  int (*free_on_stream)(void* memory, Handle stream);
  int (*allocate_on_host)(void** memory, size_t bytes, unsigned flags);
  int (*copy_to_device)(void* to, const void* from, size_t bytes);
  int (*copy_to_host)(void* to, const void* from, size_t bytes);
  int (*create_event)(Handle* event, unsigned flags);
  int (*destroy_event)(Handle event);
  int (*record_event)(Handle event, Handle stream);
  int (*query_event)(Handle event);
  int (*await_event)(Handle event);
  int (*time_between)(float* milliseconds, Handle start, Handle end);
};

template <auto Function>
void CallDriver(Handle handle) {
  ((*Driver::Get()).*Function)(handle);
}

// An object of the driver, with the member of Driver that frees it.
template <auto Free>
using OwnedHandle = Owned<void, CallDriver<Free>>;

}  // namespace opkiln::runtime::cuda

#endif  // OPKILN_CLIENT_RUNTIME_CUDA_DRIVER_H_
