#include "python/native/gpu_kernel.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/arithmetic.h"
#include "client/runtime/artifact.h"
#include "python/native/errors.h"
#include "python/native/gpu_failures.h"
#include "python/native/host_numbers.h"
#include "python/native/queued_arguments.h"

namespace opkiln::python {
namespace {

namespace nb = nanobind;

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
  const Driver* driver_;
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
                     std::vector<size_t> slots, std::string name)
    : name_(std::move(name)),
      artifact_(artifact.c_str(), artifact.size()),
      names_(std::move(names)),
      signature_(ValueOrRaise(runtime::ReadArtifact(artifact_)), names_),
      binder_(signature_, std::move(slots)) {}

void GpuKernel::Load(int gpu) { LoadedIn(GpuContext(gpu)); }

Result<const GpuKernel::Loaded*> GpuKernel::LoadInto(const GpuContext& context) const {
  auto kernel = runtime::cuda::Kernel::Load(artifact_, names_);
  if (!kernel.ok()) return kernel.status();
  const auto is_scalar = [](const abi::Argument& argument) {
    return argument.shape.empty() && argument.access == abi::Access::kRead;
  };
  const Result<Handle> store_words = std::ranges::any_of(kernel->arguments(), is_scalar)
                                         ? FindStoreWords(context, *kernel)
                                         : Handle{nullptr};
  if (!store_words.ok()) return store_words.status();
  const Result<abi::StepStatus*> status_word = NewStatusWord(context, name_);
  if (!status_word.ok()) return status_word.status();
  return new Loaded{*std::move(kernel), *store_words, *status_word};
}

const GpuKernel::Loaded& GpuKernel::LoadedIn(const GpuContext& context) {
  RaiseIfFailed(context.status());
  const Loaded* loaded = nullptr;
  Status status;
  {
    const nb::gil_scoped_release release;
    const std::scoped_lock lock(mutex_);
    const Loaded*& known = loaded_[context.id()];
    if (known == nullptr) {
      status = context.OutsideCapture([&] {
        const Result<const Loaded*> fresh = LoadInto(context);
        if (fresh.ok()) known = *fresh;
        return fresh.status();
      });
    }
    loaded = known;
  }
  RaiseIfFailed(status);
  return *loaded;
}

void GpuKernel::Launch(const nb::list& inputs, const nb::callable& allocate, int gpu,
                       uintptr_t stream, nb::handle allocate_scratch, bool holds_arguments) {
  BoundArguments bound = binder_.Bind(inputs, allocate, gpu);
  const GpuContext context(gpu);
  const auto& [kernel, store_words, status_word] = LoadedIn(context);
  ReleaseEnded(context);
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
    status = StoreWords(context, store_words, words, numbers, queue);
    if (status.ok()) status = kernel.Launch(bound.tensors, {queue, workspace.data(), status_word});
  }
  // Also after a failure, which may have left earlier steps queued.
  if (holds_arguments) RaiseIfFailed(HoldWhileQueued(context, queue, std::move(bound.held)));
  RaiseIfFailed(status);
}

}  // namespace opkiln::python
