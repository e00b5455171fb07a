#include "client/runtime/cuda/host_session.h"

#include <utility>

#include "client/runtime/artifact.h"

namespace opkiln::runtime::cuda {

HostSession::HostSession(const Driver& driver, Kernel kernel, std::span<const TensorRef> tensors)
    : driver_(&driver),
      kernel_(std::move(kernel)),
      on_host_(tensors.begin(), tensors.end()),
      on_device_(on_host_) {}

Result<HostSession> HostSession::Create(std::string_view artifact,
                                        std::span<const TensorRef> tensors) {
  const Result<Driver>& driver = Driver::Get();
  if (!driver.ok()) return driver.status();
  Handle context = nullptr;
  int result = driver->retain_primary_context(&context, 0);
  if (result == 0) result = driver->set_current_context(context);
  if (result != 0) return driver->Check(result, "use the GPU");

  Result<Kernel> kernel = Kernel::Load(artifact);
  if (!kernel.ok()) return kernel.status();
  FormulaValues values;
  if (Status status = kernel->signature().Check(tensors, values); !status.ok()) return status;
  HostSession session(*driver, *std::move(kernel), tensors);
  if (Status status = session.Allocate(values); !status.ok()) return status;
  return session;
}

Status HostSession::Allocate(const FormulaValues& values) {
  int result = 0;
  const auto allocate = [&](size_t bytes) {
    void* memory = nullptr;
    if (result == 0 && bytes > 0) result = driver_->allocate(&memory, bytes);
    return memory_.emplace_back(memory).get();
  };
  for (size_t slot = 0; slot < on_device_.size(); ++slot) {
    on_device_[slot].data = allocate(ByteSize(on_host_[slot]));
  }
  context_.scratch = allocate(kernel_.scratch_bytes(values));
  context_.status = static_cast<abi::StepStatus*>(allocate(sizeof(abi::StepStatus)));
  for (auto* event : {&start_, &end_}) {
    Handle handle = nullptr;
    if (result == 0) result = driver_->create_event(&handle, 0);
    event->reset(handle);
  }
  return driver_->Check(result, "allocate GPU memory");
}

Status HostSession::Upload() {
  const abi::StepStatus ok = abi::StepStatus::kOk;
  int result = driver_->copy_to_device(context_.status, &ok, sizeof(ok));
  for (size_t slot = 0; slot < on_host_.size() && result == 0; ++slot) {
    const size_t bytes = ByteSize(on_host_[slot]);
    if (bytes > 0)
      result = driver_->copy_to_device(on_device_[slot].data, on_host_[slot].data, bytes);
  }
  return driver_->Check(result, "copy to the GPU");
}

Status HostSession::Download() {
  int result = 0;
  for (size_t slot = 0; slot < on_host_.size() && result == 0; ++slot) {
    const size_t bytes = ByteSize(on_host_[slot]);
    if (bytes > 0)
      result = driver_->copy_to_host(on_host_[slot].data, on_device_[slot].data, bytes);
  }
  return driver_->Check(result, "copy from the GPU");
}

Result<std::chrono::nanoseconds> HostSession::Launch() {
  int result = driver_->record_event(start_.get(), context_.stream);
  if (Status status = kernel_.Launch(on_device_, context_); !status.ok()) return status;
  float milliseconds = 0;
  abi::StepStatus outcome = abi::StepStatus::kOk;
  if (result == 0) result = driver_->record_event(end_.get(), context_.stream);
  if (result == 0) result = driver_->await_event(end_.get());
  if (result == 0) result = driver_->time_between(&milliseconds, start_.get(), end_.get());
  if (result == 0) result = driver_->copy_to_host(&outcome, context_.status, sizeof(outcome));
  if (result != 0) return driver_->Check(result, "run the kernel");
  if (outcome != abi::StepStatus::kOk) return StepFailure(outcome);
  return std::chrono::round<std::chrono::nanoseconds>(
      std::chrono::duration<float, std::milli>(milliseconds));
}

}  // namespace opkiln::runtime::cuda
