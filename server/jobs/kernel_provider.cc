#include "server/jobs/kernel_provider.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/sha256.h"
#include "server/jobs/wire_error.h"

namespace opkiln {

void KernelProvider::Get(const std::string& key, const v1::Job& job, Waiter waiter) {
  if (absl::StatusOr<Blob> stored = store_.Get(key); stored.ok()) {
    waiter.done(Kernel{.artifact = *std::move(stored), .cache_hit = true}, /*merged=*/false);
    return;
  }
  const std::shared_ptr<Flight> flight = Join(key, std::move(waiter));
  if (flight == nullptr) return;
  // A flight may have landed between the miss and the join. Each stores its kernel before it
  // closes, so a second look leaves no window for a second compile.
  if (absl::StatusOr<Blob> stored = store_.Get(key); stored.ok()) {
    Land(*flight, Kernel{.artifact = *std::move(stored), .cache_hit = true});
    return;
  }
  const Origin origin = OriginOf(*flight);
  Order({.job = job,
         .key = key,
         .is_shared = true,
         .origin = origin,
         .still_wanted = [this, flight] { return StillWanted(*flight); }},
        [this, flight](const absl::StatusOr<Kernel>& kernel) {
          if (kernel.ok()) store_.Put(flight->key, kernel->artifact).IgnoreError();
          Land(*flight, kernel);
        });
  // Someone more urgent may have joined before there was a job to expedite.
  if (const Origin now = OriginOf(*flight); now.priority < origin.priority)
    executor_.Expedite(key, now);
}

void KernelProvider::CompileAfresh(const std::string& key, const v1::Job& job, Waiter waiter) {
  Order({.job = job,
         .key = key,
         .origin = std::move(waiter.origin),
         .still_wanted = std::not_fn(std::move(waiter.has_left))},
        [done = std::move(waiter.done)](const absl::StatusOr<Kernel>& kernel) mutable {
          done(kernel, /*merged=*/false);
        });
}

std::shared_ptr<KernelProvider::Flight> KernelProvider::Join(const std::string& key,
                                                             Waiter waiter) {
  const Origin origin = waiter.origin;
  absl::ReleasableMutexLock lock(mutex_);
  std::shared_ptr<Flight>& flight = flights_[key];
  const bool is_new = flight == nullptr;
  if (is_new) flight = std::make_shared<Flight>(Flight{.key = key, .origin = origin});
  flight->waiters.push_back(std::move(waiter));
  if (is_new) return flight;
  if (origin.priority < flight->origin.priority) {
    flight->origin = origin;
    lock.Release();  // The executor calls StillWanted under its own lock.
    executor_.Expedite(key, origin);
  }
  return nullptr;
}

Origin KernelProvider::OriginOf(const Flight& flight) {
  const absl::MutexLock lock(mutex_);
  return flight.origin;
}

bool KernelProvider::StillWanted(const Flight& flight) {
  const absl::MutexLock lock(mutex_);
  if (!std::ranges::all_of(flight.waiters, [](const Waiter& w) { return w.has_left(); })) {
    return true;
  }
  Close(flight);  // Under the same lock, or a newcomer could join and be cancelled with the rest.
  return false;
}

void KernelProvider::Land(Flight& flight, const absl::StatusOr<Kernel>& kernel) {
  {
    const absl::MutexLock lock(mutex_);
    Close(flight);
  }
  const bool compiled = kernel.ok() && !kernel->cache_hit;
  for (size_t i = 0; i < flight.waiters.size(); ++i) {
    flight.waiters[i].done(kernel, /*merged=*/compiled && (i > 0 || kernel->is_borrowed));
  }
}

void KernelProvider::Close(const Flight& flight) {
  // An abandoned flight's key may already belong to its successor.
  const auto entry = flights_.find(flight.key);
  if (entry != flights_.end() && entry->second.get() == &flight) flights_.erase(entry);
}

void KernelProvider::Order(Executor::Task task,
                           absl::AnyInvocable<void(const absl::StatusOr<Kernel>&)> done) {
  const absl::Time start = absl::Now();
  // Explaining takes more time and memory, so its failure says nothing of a compile.
  std::string name = absl::StrCat(task.key, task.job.explain() ? " explained" : "");
  if (const std::optional<Refusal> refusal = refusals_.Get(name);
      refusal && start < refusal->until) {
    return done(
        absl::Status(refusal->reason.code(),
                     absl::StrCat(refusal->reason.message(), "; it is refused for ",
                                  absl::ToInt64Seconds(refusal->until - start) + 1, " s more")));
  }
  task.done = [this, done = std::move(done), name = std::move(name),
               target = task.job.target().name(), explain = task.job.explain(),
               start](absl::StatusOr<v1::JobResult> result) mutable {
    if (absl::IsInternal(result.status()) || absl::IsDeadlineExceeded(result.status())) {
      refusals_.Put(name, {result.status(), absl::Now() + quarantine_},
                    result.status().message().size());
    }
    const absl::StatusOr<Kernel> kernel = Accept(std::move(result));
    if (kernel.ok() && !kernel->is_borrowed &&
        !explain) {  // Printing every stage would distort the times.
      metrics_.CountCompile(target, absl::Now() - start);
      for (const v1::Stage& stage : kernel->stages) {
        metrics_.CountStage(target, stage.name(), absl::Seconds(stage.seconds()));
      }
    }
    done(kernel);
  };
  executor_.Submit(std::move(task));
}

absl::StatusOr<Kernel> KernelProvider::Accept(absl::StatusOr<v1::JobResult> result) const {
  if (!result.ok()) return result.status();
  if (result->fingerprint() != fingerprint_) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the worker's fingerprint ", result->fingerprint(), " is not the server's ", fingerprint_,
        "; install opkiln-server and opkiln-worker from one build and restart the server"));
  }
  if (result->has_error()) return FromWire(result->error());
  Kernel kernel{.stages = {result->stages().begin(), result->stages().end()},
                .is_borrowed = result->is_borrowed()};
  kernel.artifact.digest = Sha256Hex(result->artifact());
  kernel.artifact.bytes = std::move(*result->mutable_artifact());
  for (const v1::Stage& stage : kernel.stages)
    kernel.artifact.cost += absl::Seconds(stage.seconds());
  return kernel;
}

}  // namespace opkiln
