#include "server/pins/pin_rebuilder.h"

#include <deque>
#include <future>
#include <utility>

namespace opkiln {
namespace {

constexpr size_t kMaxJobsAtOnce = 16;

}  // namespace

std::vector<absl::StatusOr<uint64_t>> PinRebuilder::EnsureStored(
    std::span<const PreparedJob> jobs, Origin origin,
    const std::function<bool()>& is_cancelled) const {
  origin.priority = Priority::kWarmUp;
  std::vector<absl::StatusOr<uint64_t>> sizes(jobs.size(),
                                              absl::CancelledError("the caller has left"));
  std::deque<std::pair<size_t, std::future<absl::StatusOr<Kernel>>>> pending;
  const auto store_oldest = [&] {
    const size_t index = pending.front().first;
    const absl::StatusOr<Kernel> kernel = pending.front().second.get();
    pending.pop_front();
    // The provider ignores a failed write, but a pinned kernel must reach the disk.
    const absl::Status stored =
        kernel.ok() ? disk_.Put(jobs[index].key, kernel->artifact) : kernel.status();
    if (stored.ok()) {
      sizes[index] = kernel->artifact.bytes.size();
    } else {
      sizes[index] = stored;
    }
  };
  for (size_t i = 0; i < jobs.size() && !is_cancelled(); ++i) {
    if (const absl::StatusOr<Blob> blob = disk_.Get(jobs[i].key); blob.ok()) {
      sizes[i] = blob->bytes.size();
      continue;
    }
    if (pending.size() == kMaxJobsAtOnce) store_oldest();
    std::promise<absl::StatusOr<Kernel>> promise;
    pending.emplace_back(i, promise.get_future());
    kernels_.Get(jobs[i].key, jobs[i].job,
                 {.origin = origin,
                  .is_cancelled = is_cancelled,
                  .done = [promise = std::move(promise)](const absl::StatusOr<Kernel>& kernel,
                                                         bool /*merged*/) mutable {
                    promise.set_value(kernel);
                  }});
  }
  while (!pending.empty()) store_oldest();
  return sizes;
}

}  // namespace opkiln
