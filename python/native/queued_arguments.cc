#include "python/native/queued_arguments.h"

#include <unistd.h>

#include <deque>
#include <map>
#include <set>
#include <utility>

namespace opkiln::python {
namespace {

constexpr unsigned kWithoutTiming = 2;  // CU_EVENT_DISABLE_TIMING
constexpr int kNotReady = 600;          // CUDA_ERROR_NOT_READY

struct Queued {
  Handle event = nullptr;  // Follows the kernel on its stream.
  std::vector<Argument> arguments;
};

struct Registry {
  const pid_t process = getpid();
  std::set<int> gpus;
  // By context and stream, the oldest first.
  std::map<std::pair<uint64_t, Handle>, std::deque<Queued>> launches;
};

// Never destroyed, since releasing a tensor needs the interpreter.
Registry& GlobalRegistry() {
  static auto* const registry = new Registry;
  return *registry;
}

}  // namespace

Status HoldWhileQueued(const GpuContext& context, Handle stream, std::vector<Argument> arguments) {
  const Driver& driver = context.driver();
  int capture = 0;
  int result = driver.get_capture_status(stream, &capture);
  if (result == 0 && capture != 0) return {};
  Handle event = nullptr;
  if (result == 0) result = driver.create_event(&event, kWithoutTiming);
  if (result == 0) result = driver.record_event(event, stream);
  if (result != 0) {
    if (event != nullptr) driver.destroy_event(event);
    return driver.Check(result, "record an event");
  }
  Registry& registry = GlobalRegistry();
  registry.gpus.insert(context.gpu());
  registry.launches[{context.id(), stream}].push_back({event, std::move(arguments)});
  return {};
}

void ReleaseEnded(const GpuContext& context) {
  auto& launches = GlobalRegistry().launches;
  if (launches.empty()) return;
  const Driver& driver = context.driver();
  // Destroyed last, since a tensor's deleter may run Python, and so launch again.
  std::vector<Queued> ended;
  const auto collect = [&] {
    for (auto& [place, queue] : launches) {
      if (place.first != context.id()) continue;
      // Any other error means that the context is lost, and its kernels with it.
      while (!queue.empty() && driver.query_event(queue.front().event) != kNotReady) {
        driver.destroy_event(queue.front().event);
        ended.push_back(std::move(queue.front()));
        queue.pop_front();
      }
    }
    return Status();
  };
  if (context.OutsideCapture(collect).ok())
    std::erase_if(launches, [](const auto& entry) { return entry.second.empty(); });
}

void ReleaseEndedOnAllGpus() {
  const Registry& registry = GlobalRegistry();
  if (registry.process != getpid()) return;  // A forked child cannot use the driver.
  for (const int gpu : registry.gpus) {
    if (const GpuContext context(gpu); context.status().ok()) ReleaseEnded(context);
  }
}

}  // namespace opkiln::python
