#include "server/cluster/result_reader.h"

#include <utility>

#include "absl/log/log.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "server/cluster/signing.h"

namespace opkiln::cluster {
namespace {

constexpr absl::Duration kOutagePause = absl::Milliseconds(200);
constexpr absl::Duration kCountPause = absl::Milliseconds(200);
constexpr absl::Duration kWaitForWorkers = absl::Seconds(10);

}  // namespace

Follower::Follower(const QueueOptions& options, const std::string& fingerprint, Store& store,
                   Taker take)
    : secret_(options.secret),
      fingerprint_(fingerprint),
      store_(store),
      take_(std::move(take)),
      queue_(options, fingerprint) {
  workers_ = queue_.CountWorkers().value_or(-1);
  expects_workers_ = workers_ > 0;
  thread_.emplace(kOutagePause, [this] {
    absl::Status status;
    while (status.ok() && !is_ending_) status = Step();
    if (status.ok()) return;
    workers_ = -1;
    LOG_EVERY_N_SEC(ERROR, 10) << status.message();
  });
}

absl::Status Follower::Step() {
  if (absl::Now() > counted_at_ + kCountPause) {
    OPKILN_ASSIGN_OR_RETURN(const int workers, queue_.CountWorkers());
    counted_at_ = absl::Now();
    if (workers_ != 0) empty_since_ = counted_at_;
    expects_workers_ =
        workers > 0 || (expects_workers_ && counted_at_ < empty_since_ + kWaitForWorkers);
    workers_ = workers;
  }
  // An entry's id starts with its time.
  if (const int64_t start = restart_ms_.exchange(-1); start >= 0) position_ = std::to_string(start);
  OPKILN_ASSIGN_OR_RETURN(const std::vector<std::string> results, queue_.Follow(position_));
  for (const std::string& sealed : results) {
    if (v1::QueuedResult queued; !Unseal(sealed, secret_, queued)) {
      ++forgeries_;
      LOG_EVERY_N_SEC(ERROR, 10) << "a result in the queue was not made with this cluster's secret";
    } else if (!take_(queued)) {
      Keep(queued);
    }
  }
  return absl::OkStatus();
}

void Follower::Keep(const v1::QueuedResult& queued) {
  const v1::JobResult& result = queued.result();
  const std::string& key = queued.order().key();
  if (result.fingerprint() != fingerprint_ || result.has_error() || queued.order().name() != key)
    return;
  if (store_.Get(key).ok()) return;
  Blob blob = {.digest = queued.digest(), .bytes = result.artifact()};
  for (const v1::Stage& stage : result.stages()) blob.cost += absl::Seconds(stage.seconds());
  store_.Put(key, blob).IgnoreError();
}

}  // namespace opkiln::cluster
