// Gets kernels from the cache or has them compiled, each once.

#ifndef OPKILN_SERVER_JOBS_KERNEL_PROVIDER_H_
#define OPKILN_SERVER_JOBS_KERNEL_PROVIDER_H_

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "cache/lru_map.h"
#include "cache/store.h"
#include "server/jobs/executor.h"
#include "server/telemetry/metrics.h"

namespace opkiln {

struct Kernel {
  Blob artifact;
  bool cache_hit = false;
  std::vector<v1::Stage> stages;  // Empty for a hit.
  bool is_borrowed = false;       // Another server of the cluster ordered it.
};

struct Waiter {
  Origin origin;
  // May be called under a lock, until `done` is. A queued job whose waiters have all left is
  // dropped; a running one is finished and stored.
  std::function<bool()> has_left;
  // Called once, on any thread, perhaps at once. `merged` says that another waiter came first.
  absl::AnyInvocable<void(const absl::StatusOr<Kernel>& kernel, bool merged)> done;
};

// Thread-safe. What it is given must outlive it, and it must outlive the executor's tasks.
class KernelProvider {
 public:
  KernelProvider(std::string fingerprint, Store& store, Executor& executor, Metrics& metrics,
                 absl::Duration quarantine = absl::Minutes(1))
      : fingerprint_(std::move(fingerprint)),
        store_(store),
        executor_(executor),
        metrics_(metrics),
        quarantine_(quarantine) {}

  // Blocks only to read the store. Waiters for one key share one job. A failure of the store is a
  // miss, and a failure of the job is not remembered, except that a job which killed its workers is
  // refused for the time of `quarantine`.
  void Get(const std::string& key, const v1::Job& job, Waiter waiter);

  // Runs the job for this waiter alone, and leaves the store out of it.
  void CompileAfresh(const std::string& key, const v1::Job& job, Waiter waiter);

 private:
  struct Flight {
    std::string key;
    std::vector<Waiter> waiters;  // Guarded by `mutex_` while the flight is in `flights_`.
    Origin origin;                // Of the most urgent of them. Guarded by `mutex_`.
  };

  struct Refusal {
    absl::Status reason;
    absl::Time until;
  };

  // Returns the flight if it is new, which makes the caller its leader.
  std::shared_ptr<Flight> Join(const std::string& key, Waiter waiter);
  Origin OriginOf(const Flight& flight);
  bool StillWanted(const Flight& flight);
  void Land(Flight& flight, const absl::StatusOr<Kernel>& kernel);
  void Close(const Flight& flight) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  void Order(Executor::Task task, absl::AnyInvocable<void(const absl::StatusOr<Kernel>&)> done);
  absl::StatusOr<Kernel> Accept(absl::StatusOr<v1::JobResult> result) const;

  const std::string fingerprint_;
  Store& store_;
  Executor& executor_;
  Metrics& metrics_;
  const absl::Duration quarantine_;
  LruMap<Refusal> refusals_{size_t{1} << 20};

  absl::Mutex mutex_;
  absl::flat_hash_map<std::string, std::shared_ptr<Flight>> flights_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_JOBS_KERNEL_PROVIDER_H_
