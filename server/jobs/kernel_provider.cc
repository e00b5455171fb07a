#include "server/jobs/kernel_provider.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/sha256.h"
#include "server/jobs/wire_error.h"

namespace opkiln {

constexpr absl::Duration kQuarantine = absl::Minutes(1);

void KernelProvider::Get(const std::string& key, const v1::Job& job, Waiter waiter) {
  if (absl::StatusOr<Blob> stored = store_.Get(key); stored.ok()) {
    waiter.done(Kernel{.artifact = *std::move(stored), .cache_hit = true}, /*merged=*/false);
    return;
  }
  const std::shared_ptr<SharedJob> shared = Join(key, std::move(waiter));
  if (shared == nullptr) return;
  // Another job for this key may have finished between the miss and the join. Each stores its
  // kernel before it closes, so this second look-up prevents a second compile.
  if (absl::StatusOr<Blob> stored = store_.Get(key); stored.ok()) {
    Finish(*shared, Kernel{.artifact = *std::move(stored), .cache_hit = true});
    return;
  }
  const Origin origin = OriginOf(*shared);
  Submit({.job = job,
          .key = key,
          .is_shared = true,
          .origin = origin,
          .still_wanted = [this, shared] { return StillWanted(*shared); }},
         [this, shared](const absl::StatusOr<Kernel>& kernel) {
           if (kernel.ok()) store_.Put(shared->key, kernel->artifact).IgnoreError();
           Finish(*shared, kernel);
         });
  // Someone more urgent may have joined before there was a job to expedite.
  if (const Origin now = OriginOf(*shared); now.priority < origin.priority)
    executor_.Expedite(key, now);
}

void KernelProvider::CompileUncached(const std::string& key, const v1::Job& job, Waiter waiter) {
  Submit({.job = job,
          .key = key,
          .origin = std::move(waiter.origin),
          .still_wanted = std::not_fn(std::move(waiter.is_cancelled))},
         [done = std::move(waiter.done)](const absl::StatusOr<Kernel>& kernel) mutable {
           done(kernel, /*merged=*/false);
         });
}

std::shared_ptr<KernelProvider::SharedJob> KernelProvider::Join(const std::string& key,
                                                                Waiter waiter) {
  const Origin origin = waiter.origin;
  absl::ReleasableMutexLock lock(mutex_);
  std::shared_ptr<SharedJob>& shared = jobs_[key];
  const bool is_new = shared == nullptr;
  if (is_new) shared = std::make_shared<SharedJob>(SharedJob{.key = key, .origin = origin});
  shared->waiters.push_back(std::move(waiter));
  if (is_new) return shared;
  if (origin.priority < shared->origin.priority) {
    shared->origin = origin;
    lock.Release();  // The executor calls StillWanted under its own lock.
    executor_.Expedite(key, origin);
  }
  return nullptr;
}

Origin KernelProvider::OriginOf(const SharedJob& shared) {
  const absl::MutexLock lock(mutex_);
  return shared.origin;
}

bool KernelProvider::StillWanted(const SharedJob& shared) {
  const absl::MutexLock lock(mutex_);
  if (!std::ranges::all_of(shared.waiters, [](const Waiter& w) { return w.is_cancelled(); })) {
    return true;
  }
  Close(shared);  // Under the same lock, or a newcomer could join and be cancelled with the rest.
  return false;
}

void KernelProvider::Finish(SharedJob& shared, const absl::StatusOr<Kernel>& kernel) {
  {
    const absl::MutexLock lock(mutex_);
    Close(shared);
  }
  const bool compiled = kernel.ok() && !kernel->cache_hit;
  for (size_t i = 0; i < shared.waiters.size(); ++i) {
    shared.waiters[i].done(kernel, /*merged=*/compiled && (i > 0 || kernel->is_from_peer));
  }
}

void KernelProvider::Close(const SharedJob& shared) {
  // An abandoned job's key may already belong to its successor.
  const auto entry = jobs_.find(shared.key);
  if (entry != jobs_.end() && entry->second.get() == &shared) jobs_.erase(entry);
}

void KernelProvider::Submit(Executor::Task task,
                            absl::AnyInvocable<void(const absl::StatusOr<Kernel>&)> done) {
  const absl::Time start = clock_.Now();
  // Explaining takes more time and memory, so its failure says nothing of a compile.
  std::string name = absl::StrCat(task.key, task.job.explain() ? " explained" : "");
  if (const std::optional<Quarantined> known = quarantined_.Get(name);
      known && start < known->until) {
    return done(
        absl::Status(known->reason.code(),
                     absl::StrCat(known->reason.message(), "; it is refused for ",
                                  absl::ToInt64Seconds(known->until - start) + 1, " s more")));
  }
  task.done = [this, done = std::move(done), name = std::move(name),
               target = task.job.target().name(), explain = task.job.explain(),
               start](absl::StatusOr<v1::JobResult> result) mutable {
    if (absl::IsInternal(result.status()) || absl::IsDeadlineExceeded(result.status())) {
      quarantined_.Put(name, {result.status(), clock_.Now() + kQuarantine},
                       result.status().message().size());
    }
    const absl::StatusOr<Kernel> kernel = ToKernel(std::move(result));
    // Printing every stage would distort the times.
    if (kernel.ok() && !kernel->is_from_peer && !explain) {
      metrics_.CountCompile(target, clock_.Now() - start);
      for (const v1::Stage& stage : kernel->stages) {
        metrics_.CountStage(target, stage.name(), absl::Seconds(stage.seconds()));
      }
    }
    done(kernel);
  };
  executor_.Submit(std::move(task));
}

absl::StatusOr<Kernel> KernelProvider::ToKernel(absl::StatusOr<v1::JobResult> result) const {
  if (!result.ok()) return result.status();
  if (result->fingerprint() != fingerprint_) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the worker's fingerprint ", result->fingerprint(), " is not the server's ", fingerprint_,
        "; install opkiln-server and opkiln-worker from one build and restart the server"));
  }
  if (result->has_error()) return FromWire(result->error());
  Kernel kernel{.stages = {result->stages().begin(), result->stages().end()},
                .is_from_peer = result->is_from_peer()};
  kernel.artifact.digest = Sha256Hex(result->artifact());
  kernel.artifact.bytes = std::move(*result->mutable_artifact());
  kernel.artifact.cost = CompileTime(*result);
  return kernel;
}

}  // namespace opkiln
