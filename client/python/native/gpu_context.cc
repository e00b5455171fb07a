#include "client/python/native/gpu_context.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <mutex>

#include "client/runtime/artifact.h"

namespace opkiln::python {
namespace {

using runtime::Result;
using runtime::Status;
using runtime::StatusCode;
using runtime::cuda::Driver;
using runtime::cuda::Handle;

constexpr int kCapabilityMajor = 75;        // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
constexpr int kCapabilityMinor = 76;        // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
constexpr int kRelaxedCapture = 2;          // CU_STREAM_CAPTURE_MODE_RELAXED
constexpr unsigned kPortableAndMapped = 3;  // CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP
constexpr int kOldestDriver = 12010;        // CUDA 12.1, the first to read PTX 8.1

// Thread i copies word i.
constexpr size_t kWordsPerStore = 128;
constexpr const char* kStorePtx = R"(.version 8.1
.target sm_80
.address_size 64
.visible .entry store_words(.param .u64 to, .param .align 8 .b8 words[1024]) {
  .reg .b32 %thread;
  .reg .b64 %offset, %address, %word;
  mov.u32 %thread, %tid.x;
  mul.wide.u32 %offset, %thread, 8;
  mov.u64 %address, words;
  add.u64 %address, %address, %offset;
  ld.param.u64 %word, [%address];
  ld.param.u64 %address, [to];
  cvta.to.global.u64 %address, %address;
  add.u64 %address, %address, %offset;
  st.global.u64 [%address], %word;
  ret;
}
)";

struct Gpu {
  Handle primary_context = nullptr;
  abi::StepStatus* status_word = nullptr;
};

struct Registry {
  const pid_t process = getpid();
  std::mutex mutex;
  std::map<int, Gpu> gpus;                     // Guarded by mutex.
  std::map<uint64_t, Handle> store_functions;  // By context. Guarded by mutex.
};

Registry& TheRegistry() {
  static auto* const registry = new Registry;
  return *registry;
}

// The word belongs to the primary context, since a caller may destroy its own.
Status OpenGpu(const Driver& driver, int index, Gpu& gpu) {
  int result = driver.retain_primary_context(&gpu.primary_context, index);
  if (result == 0) result = driver.push_context(gpu.primary_context);
  if (result != 0) return driver.Check(result, "use cuda:" + std::to_string(index));
  void* word = nullptr;
  result = driver.allocate_on_host(&word, sizeof(abi::StepStatus), kPortableAndMapped);
  Handle popped = nullptr;
  driver.pop_context(&popped);
  if (result == 0) gpu.status_word = new (word) abi::StepStatus(abi::StepStatus::kOk);
  return driver.Check(result, "allocate a status word");
}

Status LoadStore(const Driver& driver, Handle& function) {
  Handle module = nullptr;
  int result = driver.load_module(&module, kStorePtx);
  if (result == 0) result = driver.get_function(&function, module, "store_words");
  return driver.Check(result, "load a kernel on this GPU");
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

Status TakeGpuFailure() {
  Registry& registry = TheRegistry();
  if (registry.process != getpid()) return {};  // A forked child lacks the driver's memory.
  const std::scoped_lock lock(registry.mutex);
  for (const auto& [index, gpu] : registry.gpus) {
    if (gpu.status_word == nullptr) continue;
    // Written only after a failure, or a store could erase one that the GPU makes meanwhile.
    const std::atomic_ref word(*gpu.status_word);
    if (word.load() == abi::StepStatus::kOk) continue;
    return {StatusCode::kKernelFailed,
            runtime::StepFailure(word.exchange(abi::StepStatus::kOk)).message() +
                ", in an earlier kernel on cuda:" + std::to_string(index)};
  }
  return {};
}

GpuContext::GpuContext(int gpu) : status_(Enter(gpu)) {}

GpuContext::~GpuContext() {
  Handle popped = nullptr;
  if (is_pushed_) driver_->pop_context(&popped);
}

Status GpuContext::Enter(int gpu) {
  const Result<Driver>& driver = Driver::Get();
  if (!driver.ok()) return driver.status();
  driver_ = &*driver;
  Registry& registry = TheRegistry();
  const std::scoped_lock lock(registry.mutex);
  Gpu& known = registry.gpus[gpu];
  if (known.status_word == nullptr) {
    if (const Result<std::string> target = GpuTarget(gpu); !target.ok()) return target.status();
    Status status = OutsideCapture([&] { return OpenGpu(*driver_, gpu, known); });
    if (!status.ok()) return status;
  }
  status_word_ = known.status_word;

  Handle context = nullptr;
  int current_gpu = -1;
  int result = driver_->get_current_context(&context);
  if (result == 0 && context != nullptr) result = driver_->get_current_device(&current_gpu);
  if (result == 0 && current_gpu != gpu) {
    context = known.primary_context;
    result = driver_->push_context(context);
    is_pushed_ = result == 0;
  }
  if (result == 0) result = driver_->get_context_id(context, &id_);
  if (result != 0) return driver_->Check(result, "use cuda:" + std::to_string(gpu));

  Handle& function = registry.store_functions[id_];
  Status status;
  if (function == nullptr) status = OutsideCapture([&] { return LoadStore(*driver_, function); });
  store_function_ = function;
  return status;
}

Status GpuContext::OutsideCapture(const std::function<Status()>& set_up) const {
  int mode = kRelaxedCapture;
  const int result = driver_->exchange_capture_mode(&mode);
  if (result != 0) return driver_->Check(result, "use the GPU");
  Status status = set_up();
  driver_->exchange_capture_mode(&mode);
  return status;
}

Status GpuContext::Store(std::span<const uint64_t> words, void* to, Handle stream) const {
  for (size_t first = 0; first < words.size(); first += kWordsPerStore) {
    const size_t count = std::min(words.size() - first, kWordsPerStore);
    std::array<uint64_t, kWordsPerStore> part = {};
    std::ranges::copy(words.subspan(first, count), part.begin());
    uint64_t* destination = static_cast<uint64_t*>(to) + first;
    std::array<void*, 2> parameters = {static_cast<void*>(&destination), part.data()};
    const runtime::cuda::LaunchConfig config = {
        .blocks = {1, 1, 1}, .threads = {static_cast<unsigned>(count), 1, 1}, .stream = stream};
    const int result = driver_->launch_kernel(&config, store_function_, parameters.data(), nullptr);
    if (result != 0) return driver_->Check(result, "pass numbers to the GPU");
  }
  return {};
}

}  // namespace opkiln::python
