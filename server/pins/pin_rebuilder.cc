#include "server/pins/pin_rebuilder.h"

#include <deque>
#include <future>
#include <utility>

namespace opkiln {
namespace {

constexpr size_t kMaxJobsAtOnce = 16;

}  // namespace

std::vector<absl::StatusOr<uint64_t>> Stockist::Stock(std::span<const PreparedJob> jobs,
                                                      Origin origin,
                                                      const std::function<bool()>& has_left) const {
  origin.priority = Priority::kWarmUp;
  std::vector<absl::StatusOr<uint64_t>> sizes(jobs.size(),
                                              absl::CancelledError("the caller has left"));
  std::deque<std::pair<size_t, std::future<absl::StatusOr<Kernel>>>> ordered;
  const auto store_oldest = [&] {
    const size_t index = ordered.front().first;
    const absl::StatusOr<Kernel> kernel = ordered.front().second.get();
    ordered.pop_front();
    // The provider is content with a kernel in memory.
    const absl::Status stored =
        kernel.ok() ? disk_.Put(jobs[index].key, kernel->artifact) : kernel.status();
    if (stored.ok()) {
      sizes[index] = kernel->artifact.bytes.size();
    } else {
      sizes[index] = stored;
    }
  };
  for (size_t i = 0; i < jobs.size() && !has_left(); ++i) {
    if (const absl::StatusOr<Blob> blob = disk_.Get(jobs[i].key); blob.ok()) {
      sizes[i] = blob->bytes.size();
      continue;
    }
    if (ordered.size() == kMaxJobsAtOnce) store_oldest();
    std::promise<absl::StatusOr<Kernel>> promise;
    ordered.emplace_back(i, promise.get_future());
    kernels_.Get(jobs[i].key, jobs[i].job,
                 {.origin = origin,
                  .has_left = has_left,
                  .done = [promise = std::move(promise)](const absl::StatusOr<Kernel>& kernel,
                                                         bool /*merged*/) mutable {
                    promise.set_value(kernel);
                  }});
  }
  while (!ordered.empty()) store_oldest();
  return sizes;
}

}  // namespace opkiln
