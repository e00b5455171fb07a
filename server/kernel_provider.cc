#include "server/kernel_provider.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/sha256.h"
#include "server/wire_error.h"

namespace opkiln {

void KernelProvider::Get(const std::string& key, v1::Job job, Waiter waiter) {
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
  Order(
      std::move(job), [this, flight] { return StillWanted(*flight); },
      [this, flight](const absl::StatusOr<Kernel>& kernel) {
        if (kernel.ok()) store_.Put(flight->key, kernel->artifact).IgnoreError();
        Land(*flight, kernel);
      });
}

void KernelProvider::CompileAfresh(v1::Job job, Waiter waiter) {
  Order(std::move(job), std::not_fn(std::move(waiter.has_left)),
        [done = std::move(waiter.done)](const absl::StatusOr<Kernel>& kernel) mutable {
          done(kernel, /*merged=*/false);
        });
}

std::shared_ptr<KernelProvider::Flight> KernelProvider::Join(const std::string& key,
                                                             Waiter waiter) {
  const absl::MutexLock lock(mutex_);
  std::shared_ptr<Flight>& flight = flights_[key];
  const bool is_new = flight == nullptr;
  if (is_new) flight = std::make_shared<Flight>(Flight{.key = key});
  flight->waiters.push_back(std::move(waiter));
  return is_new ? flight : nullptr;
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
    flight.waiters[i].done(kernel, /*merged=*/compiled && i > 0);
  }
}

void KernelProvider::Close(const Flight& flight) {
  // An abandoned flight's key may already belong to its successor.
  const auto entry = flights_.find(flight.key);
  if (entry != flights_.end() && entry->second.get() == &flight) flights_.erase(entry);
}

void KernelProvider::Order(v1::Job job, std::function<bool()> still_wanted,
                           absl::AnyInvocable<void(const absl::StatusOr<Kernel>&)> done) {
  auto finish = [this, done = std::move(done), target = job.target().name(),
                 explain = job.explain(),
                 start = absl::Now()](absl::StatusOr<v1::JobResult> result) mutable {
    const absl::StatusOr<Kernel> kernel = Accept(std::move(result));
    if (kernel.ok() && !explain) {  // Printing every stage would distort the times.
      metrics_.CountCompile(target, absl::Now() - start);
      for (const v1::Stage& stage : kernel->stages) {
        metrics_.CountStage(stage.name(), absl::Seconds(stage.seconds()));
      }
    }
    done(kernel);
  };
  executor_.Submit(
      {.job = std::move(job), .still_wanted = std::move(still_wanted), .done = std::move(finish)});
}

absl::StatusOr<Kernel> KernelProvider::Accept(absl::StatusOr<v1::JobResult> result) const {
  if (!result.ok()) return result.status();
  if (result->fingerprint() != fingerprint_) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the worker's fingerprint ", result->fingerprint(), " is not the server's ", fingerprint_,
        "; install opkiln-server and opkiln-worker from one build and restart the server"));
  }
  if (result->has_error()) return FromWire(result->error());
  Kernel kernel{.stages = {result->stages().begin(), result->stages().end()}};
  kernel.artifact.digest = Sha256Hex(result->artifact());
  kernel.artifact.bytes = std::move(*result->mutable_artifact());
  return kernel;
}

}  // namespace opkiln
