#include "client/runtime/cuda/driver.h"

#include <dlfcn.h>

#include <string>

namespace opkiln::runtime::cuda {
namespace {

constexpr int kOutOfMemory = 2;  // CUDA_ERROR_OUT_OF_MEMORY

Result<Driver> Open() {
  void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return Status(StatusCode::kUnsupported,
                  std::string("a GPU kernel needs the NVIDIA driver: ") + dlerror());
  }
  Driver driver{};
  std::string missing;
  const auto bind = [&]<typename Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(dlsym(library, name));
    if (function == nullptr) missing = name;
  };
  bind(driver.init, "cuInit");
  bind(driver.get_version, "cuDriverGetVersion");
  bind(driver.get_error_string, "cuGetErrorString");
  bind(driver.retain_primary_context, "cuDevicePrimaryCtxRetain");
  bind(driver.set_current_context, "cuCtxSetCurrent");
  bind(driver.get_device_attribute, "cuDeviceGetAttribute");
  bind(driver.get_current_context, "cuCtxGetCurrent");
  bind(driver.get_current_device, "cuCtxGetDevice");
  bind(driver.get_context_id, "cuCtxGetId");
  bind(driver.push_context, "cuCtxPushCurrent_v2");
  bind(driver.pop_context, "cuCtxPopCurrent_v2");
  bind(driver.exchange_capture_mode, "cuThreadExchangeStreamCaptureMode");
  bind(driver.get_capture_status, "cuStreamIsCapturing");
  bind(driver.load_module, "cuModuleLoadData");
  bind(driver.unload_module, "cuModuleUnload");
  bind(driver.get_function, "cuModuleGetFunction");
  bind(driver.launch_kernel, "cuLaunchKernelEx");
  bind(driver.allocate, "cuMemAlloc_v2");
  bind(driver.free, "cuMemFree_v2");
  bind(driver.allocate_on_stream, "cuMemAllocAsync");
  bind(driver.free_on_stream, "cuMemFreeAsync");
  bind(driver.allocate_on_host, "cuMemHostAlloc");
  bind(driver.copy_to_device, "cuMemcpyHtoD_v2");
  bind(driver.copy_to_host, "cuMemcpyDtoH_v2");
  bind(driver.create_event, "cuEventCreate");
  bind(driver.destroy_event, "cuEventDestroy_v2");
  bind(driver.record_event, "cuEventRecord");
  bind(driver.query_event, "cuEventQuery");
  bind(driver.await_event, "cuEventSynchronize");
  bind(driver.time_between, "cuEventElapsedTime");
  if (!missing.empty())
    return Status(StatusCode::kUnsupported, "the NVIDIA driver lacks " + missing);
  if (Status status = driver.Check(driver.init(0), "start CUDA"); !status.ok()) return status;
  return driver;
}

}  // namespace

const Result<Driver>& Driver::Get() {
  static const auto* const driver = new Result<Driver>(Open());
  return *driver;
}

Status Driver::Check(int result, std::string_view action) const {
  if (result == 0) return {};
  const char* text = nullptr;
  get_error_string(result, &text);
  return {
      result == kOutOfMemory ? StatusCode::kOutOfMemory : StatusCode::kUnsupported,
      "cannot " + std::string(action) + ": " + (text != nullptr ? text : std::to_string(result))};
}

}  // namespace opkiln::runtime::cuda
