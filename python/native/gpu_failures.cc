#include "python/native/gpu_failures.h"

#include <unistd.h>

#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "client/runtime/artifact.h"

namespace opkiln::python {
namespace {

constexpr unsigned kPortableAndMapped = 3;  // CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP

struct StatusWord {
  abi::StepStatus* word;
  int gpu;
  std::string kernel_name;
};

struct FailureRegistry {
  const pid_t process = getpid();
  std::mutex mutex;
  std::vector<StatusWord> words;  // Guarded by mutex.
};

FailureRegistry& GlobalFailureRegistry() {
  static auto* const registry = new FailureRegistry;
  return *registry;
}

}  // namespace

Result<abi::StepStatus*> NewStatusWord(const GpuContext& context, std::string kernel_name) {
  const Driver& driver = context.driver();
  void* memory = nullptr;
  Status status = context.InPrimaryContext([&] {
    return driver.Check(
        driver.allocate_on_host(&memory, sizeof(abi::StepStatus), kPortableAndMapped),
        "allocate a status word");
  });
  if (!status.ok()) return status;
  auto* const word = new (memory) abi::StepStatus(abi::StepStatus::kOk);
  FailureRegistry& registry = GlobalFailureRegistry();
  const std::scoped_lock lock(registry.mutex);
  registry.words.push_back({word, context.gpu(), std::move(kernel_name)});
  return word;
}

Status TakeGpuFailure() {
  FailureRegistry& registry = GlobalFailureRegistry();
  if (registry.process != getpid()) return {};  // A forked child lacks the driver's memory.
  const std::scoped_lock lock(registry.mutex);
  for (const auto& [address, gpu, kernel_name] : registry.words) {
    // Written only after a failure, or a store could erase one that the GPU makes meanwhile.
    const std::atomic_ref word(*address);
    if (word.load() == abi::StepStatus::kOk) continue;
    return {StatusCode::kKernelFailed,
            runtime::StepFailure(word.exchange(abi::StepStatus::kOk)).message() +
                ", in an earlier kernel on cuda:" + std::to_string(gpu) + ": " + kernel_name};
  }
  return {};
}

}  // namespace opkiln::python
