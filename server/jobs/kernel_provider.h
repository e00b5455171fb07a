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
#include "base/clock.h"
#include "cache/lru_map.h"
#include "cache/store.h"
#include "server/jobs/executor.h"
#include "server/telemetry/metrics.h"

namespace opkiln {

struct Kernel {
  Blob artifact;
  bool cache_hit = false;
  std::vector<v1::Stage> stages;  // Empty for a hit.
  bool is_from_peer = false;      // Another server of the cluster queued the job.
};

struct Waiter {
  Origin origin;
  // May be called under a lock, until `done` is. A queued job whose waiters have all left is
  // dropped; a running one is finished and stored.
  std::function<bool()> is_cancelled;
  // Called once, on any thread, perhaps at once. `merged` says that another waiter came first.
  absl::AnyInvocable<void(const absl::StatusOr<Kernel>& kernel, bool merged)> done;
};

// Thread-safe. What it is given must outlive it, and it must outlive the executor's tasks.
class KernelProvider {
 public:
  KernelProvider(std::string fingerprint, Store& store, Executor& executor, Metrics& metrics,
                 const Clock& clock)
      : fingerprint_(std::move(fingerprint)),
        store_(store),
        executor_(executor),
        metrics_(metrics),
        clock_(clock) {}

  // Blocks only to read the store. Waiters for one key share one job. A failure of the store is a
  // miss, and a failure of the job is not remembered, except that a job which killed its workers is
  // refused for a minute.
  void Get(const std::string& key, const v1::Job& job, Waiter waiter);

  // Runs the job for this waiter alone, and leaves the store out of it.
  void CompileUncached(const std::string& key, const v1::Job& job, Waiter waiter);

 private:
  struct SharedJob {
    std::string key;
    std::vector<Waiter> waiters;  // Guarded by `mutex_` while this is in `jobs_`.
    Origin origin;                // The most urgent waiter's. Guarded by `mutex_`.
  };

  struct Quarantined {
    absl::Status reason;
    absl::Time until;
  };

  // Adds the waiter. Returns the job if it is new, and the caller must then start it.
  std::shared_ptr<SharedJob> Join(const std::string& key, Waiter waiter);
  Origin OriginOf(const SharedJob& shared);
  bool StillWanted(const SharedJob& shared);
  void Finish(SharedJob& shared, const absl::StatusOr<Kernel>& kernel);
  void Close(const SharedJob& shared) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  void Submit(Executor::Task task, absl::AnyInvocable<void(const absl::StatusOr<Kernel>&)> done);
  absl::StatusOr<Kernel> ToKernel(absl::StatusOr<v1::JobResult> result) const;

  const std::string fingerprint_;
  Store& store_;
  Executor& executor_;
  Metrics& metrics_;
  const Clock& clock_;
  LruMap<Quarantined> quarantined_{size_t{1} << 20};

  absl::Mutex mutex_;
  absl::flat_hash_map<std::string, std::shared_ptr<SharedJob>> jobs_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_JOBS_KERNEL_PROVIDER_H_
