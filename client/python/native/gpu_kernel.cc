#include "client/python/native/gpu_kernel.h"

#include <nanobind/ndarray.h>

#include <cstring>
#include <utility>

#include "base/arithmetic.h"
#include "client/python/native/errors.h"
#include "client/runtime/artifact.h"

namespace opkiln::python {
namespace {

namespace nb = nanobind;
using runtime::Status;
using runtime::cuda::Handle;

// Device memory for one launch. It is given back at once, so its source must follow the stream's
// order. Requires the GIL.
class Workspace {
 public:
  Workspace(const GpuContext& context, Handle stream, size_t bytes, nb::handle allocate)
      : driver_(&context.driver()), stream_(stream) {
    if (bytes == 0) return;
    if (allocate.is_none()) {
      RaiseIfFailed(driver_->Check(driver_->allocate_on_stream(&data_, bytes, stream),
                                   "allocate scratch memory"));
    } else {
      lent_ = nb::cast<nb::ndarray<nb::device::cuda>>(allocate(bytes), /*convert=*/false);
      data_ = lent_.data();
    }
  }
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() {
    if (data_ != nullptr && !lent_.is_valid()) driver_->free_on_stream(data_, stream_);
  }

  std::byte* data() const { return static_cast<std::byte*>(data_); }

 private:
  const runtime::cuda::Driver* driver_;
  Handle stream_;
  nb::ndarray<nb::device::cuda> lent_;
  void* data_ = nullptr;
};

std::vector<size_t> SlotsOnHost(const BoundArguments& bound) {
  std::vector<size_t> slots;
  for (size_t slot = 0; slot < bound.held.size(); ++slot) {
    if (bound.held[slot].is_on_host()) slots.push_back(slot);
  }
  return slots;
}

}  // namespace

GpuKernel::GpuKernel(const nb::bytes& artifact, std::vector<std::string> names,
                     std::vector<size_t> slots)
    : artifact_(artifact.c_str(), artifact.size()),
      names_(std::move(names)),
      signature_(ValueOrRaise(runtime::ReadArtifact(artifact_)), names_),
      binder_(signature_, std::move(slots)) {}

void GpuKernel::Load(int gpu) { LoadedIn(GpuContext(gpu)); }

const runtime::cuda::Kernel& GpuKernel::LoadedIn(const GpuContext& context) {
  RaiseIfFailed(context.status());
  const runtime::cuda::Kernel* kernel = nullptr;
  Status status;
  {
    const nb::gil_scoped_release release;
    const std::scoped_lock lock(mutex_);
    const runtime::cuda::Kernel*& known = loaded_[context.id()];
    if (known == nullptr) {
      status = context.OutsideCapture([&] {
        auto fresh = runtime::cuda::Kernel::Load(artifact_, names_);
        if (!fresh.ok()) return fresh.status();
        // Never freed, since a CUDA graph may outlive this object.
        known = new runtime::cuda::Kernel(*std::move(fresh));
        return Status();
      });
    }
    kernel = known;
  }
  RaiseIfFailed(status);
  return *kernel;
}

void GpuKernel::Launch(const nb::list& inputs, const nb::callable& allocate, int gpu,
                       uintptr_t stream, nb::handle allocate_scratch) {
  BoundArguments bound = binder_.Bind(inputs, allocate, gpu);
  const GpuContext context(gpu);
  const runtime::cuda::Kernel& kernel = LoadedIn(context);
  RaiseIfFailed(TakeGpuFailure());

  // The kernel reads scalars from device memory, so each on the host gets a word after the scratch.
  constexpr size_t kWord = sizeof(uint64_t);
  const std::vector<size_t> on_host = SlotsOnHost(bound);
  const size_t scratch_bytes = RoundUp(kernel.scratch_bytes(bound.values), kWord);
  auto* const queue = reinterpret_cast<Handle>(stream);  // NOLINT(performance-no-int-to-ptr)
  const Workspace workspace(context, queue, scratch_bytes + on_host.size() * kWord,
                            allocate_scratch);
  std::byte* const numbers = workspace.data() + scratch_bytes;
  std::vector<uint64_t> words(on_host.size());
  for (size_t i = 0; i < words.size(); ++i) {
    runtime::TensorRef& scalar = bound.tensors[on_host[i]];
    std::memcpy(&words[i], scalar.data, ByteWidth(scalar.dtype));
    scalar.data = numbers + i * kWord;
  }

  Status status;
  {
    const nb::gil_scoped_release release;
    status = context.Store(words, numbers, queue);
    if (status.ok())
      status = kernel.Launch(bound.tensors, {queue, workspace.data(), context.status_word()});
  }
  RaiseIfFailed(status);
}

}  // namespace opkiln::python
