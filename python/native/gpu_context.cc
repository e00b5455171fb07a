#include "python/native/gpu_context.h"

#include <map>
#include <mutex>

namespace opkiln::python {
namespace {

constexpr int kCapabilityMajor = 75;  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
constexpr int kCapabilityMinor = 76;  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
constexpr int kRelaxedCapture = 2;    // CU_STREAM_CAPTURE_MODE_RELAXED
constexpr int kOldestDriver = 12010;  // CUDA 12.1, the first to read PTX 8.1

// It is retained once, and never released.
Result<Handle> PrimaryContextOf(const Driver& driver, int gpu) {
  static std::mutex mutex;
  static auto* const contexts = new std::map<int, Handle>;
  const std::scoped_lock lock(mutex);
  if (const auto known = contexts->find(gpu); known != contexts->end()) return known->second;
  if (const Result<std::string> target = GpuTarget(gpu); !target.ok()) return target.status();
  Handle context = nullptr;
  const int result = driver.retain_primary_context(&context, gpu);
  if (result != 0) return driver.Check(result, "use cuda:" + std::to_string(gpu));
  return (*contexts)[gpu] = context;
}

}  // namespace

Result<std::string> GpuTarget(int gpu) {
  const Result<Driver>& driver = Driver::Get();
  if (!driver.ok()) return driver.status();
  const std::string name = "cuda:" + std::to_string(gpu);
  int major = 0;
  int minor = 0;
  int version = 0;
  int result = driver->get_device_attribute(&major, kCapabilityMajor, gpu);
  if (result == 0) result = driver->get_device_attribute(&minor, kCapabilityMinor, gpu);
  if (result == 0) result = driver->get_version(&version);
  if (result != 0) return driver->Check(result, "use " + name);
  if (version < kOldestDriver)
    return Status(StatusCode::kUnsupported, "opkiln needs a driver for CUDA 12.1 or later");
  if (major < 8) {
    return Status(StatusCode::kUnsupported,
                  name + " has compute capability " + std::to_string(major) + "." +
                      std::to_string(minor) + ", and opkiln needs 8.0 or later");
  }
  return std::string(major == 8 ? "sm_80" : "sm_90");
}

GpuContext::GpuContext(int gpu) : gpu_(gpu), status_(Enter()) {}

GpuContext::~GpuContext() {
  Handle popped = nullptr;
  if (is_pushed_) driver_->pop_context(&popped);
}

Status GpuContext::Enter() {
  const Result<Driver>& driver = Driver::Get();
  if (!driver.ok()) return driver.status();
  driver_ = &*driver;
  const Result<Handle> primary = PrimaryContextOf(*driver_, gpu_);
  if (!primary.ok()) return primary.status();
  primary_context_ = *primary;

  Handle context = nullptr;
  int current_gpu = -1;
  int result = driver_->get_current_context(&context);
  if (result == 0 && context != nullptr) result = driver_->get_current_device(&current_gpu);
  if (result == 0 && current_gpu != gpu_) {
    context = primary_context_;
    result = driver_->push_context(context);
    is_pushed_ = result == 0;
  }
  if (result == 0) result = driver_->get_context_id(context, &id_);
  return result == 0 ? Status() : driver_->Check(result, "use cuda:" + std::to_string(gpu_));
}

Status GpuContext::OutsideCapture(const std::function<Status()>& set_up) const {
  int mode = kRelaxedCapture;
  const int result = driver_->exchange_capture_mode(&mode);
  if (result != 0) return driver_->Check(result, "use the GPU");
  Status status = set_up();
  driver_->exchange_capture_mode(&mode);
  return status;
}

Status GpuContext::InPrimaryContext(const std::function<Status()>& set_up) const {
  const int result = driver_->push_context(primary_context_);
  if (result != 0) return driver_->Check(result, "use the GPU");
  Status status = OutsideCapture(set_up);
  Handle popped = nullptr;
  driver_->pop_context(&popped);
  return status;
}

}  // namespace opkiln::python
