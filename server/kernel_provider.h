// Gets kernels from the cache or has them compiled, each once.

#ifndef OPKILN_SERVER_KERNEL_PROVIDER_H_
#define OPKILN_SERVER_KERNEL_PROVIDER_H_

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "cache/store.h"
#include "server/executor.h"
#include "server/metrics.h"

namespace opkiln {

struct Kernel {
  Blob artifact;
  bool cache_hit = false;
  std::vector<v1::Stage> stages;  // Empty for a hit.
};

struct Waiter {
  // May be called under a lock, until `done` is. A queued job whose waiters have all left is
  // dropped; a running one is finished and stored.
  std::function<bool()> has_left;
  // Called once, on any thread, perhaps at once. `merged` says that another waiter came first.
  absl::AnyInvocable<void(const absl::StatusOr<Kernel>& kernel, bool merged)> done;
};

// Thread-safe. What it is given must outlive it, and it must outlive the executor's tasks.
class KernelProvider {
 public:
  KernelProvider(std::string fingerprint, Store& store, Executor& executor, Metrics& metrics)
      : fingerprint_(std::move(fingerprint)),
        store_(store),
        executor_(executor),
        metrics_(metrics) {}

  // Blocks only to read the store. Waiters for one key share one job. A failure of the store is a
  // miss, and a failure of the job is not remembered.
  void Get(const std::string& key, v1::Job job, Waiter waiter);

  // Runs the job for this waiter alone, and leaves the store out of it.
  void CompileAfresh(v1::Job job, Waiter waiter);

 private:
  struct Flight {
    std::string key;
    std::vector<Waiter> waiters;  // Guarded by `mutex_` while the flight is in `flights_`.
  };

  // Returns the flight if it is new, which makes the caller its leader.
  std::shared_ptr<Flight> Join(const std::string& key, Waiter waiter);
  bool StillWanted(const Flight& flight);
  void Land(Flight& flight, const absl::StatusOr<Kernel>& kernel);
  void Close(const Flight& flight) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  void Order(v1::Job job, std::function<bool()> still_wanted,
             absl::AnyInvocable<void(const absl::StatusOr<Kernel>&)> done);
  absl::StatusOr<Kernel> Accept(absl::StatusOr<v1::JobResult> result) const;

  const std::string fingerprint_;
  Store& store_;
  Executor& executor_;
  Metrics& metrics_;

  absl::Mutex mutex_;
  absl::flat_hash_map<std::string, std::shared_ptr<Flight>> flights_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_KERNEL_PROVIDER_H_
