#include "server/cluster/result_reader.h"

#include <utility>

#include "absl/log/log.h"
#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "server/cluster/signing.h"
#include "server/jobs/executor.h"

namespace opkiln::cluster {
namespace {

constexpr absl::Duration kReconnectInterval = absl::Milliseconds(200);
constexpr absl::Duration kCountInterval = absl::Milliseconds(200);
constexpr absl::Duration kProbeInterval = absl::Seconds(1);
constexpr absl::Duration kWaitForWorkers = absl::Seconds(10);

}  // namespace

ResultReader::ResultReader(const QueueOptions& options, const std::string& fingerprint,
                           Store& store, const Clock& clock, Receiver receive)
    : secret_(options.secret),
      fingerprint_(fingerprint),
      store_(store),
      clock_(clock),
      receive_(std::move(receive)),
      queue_(options, fingerprint) {
  if (absl::Status counted = CountWorkers(); !counted.ok()) SetProblem(std::move(counted));
  thread_.emplace(clock, kReconnectInterval, [this] {
    absl::Status status;
    while (status.ok() && !is_ending_) status = ReadOnce();
    if (!status.ok()) SetProblem(status);
  });
}

ResultReader::State ResultReader::state() const {
  const absl::MutexLock lock(mutex_);
  return state_;
}

void ResultReader::SetProblem(absl::Status problem) {
  // Results are most of what we keep there, and every server that was listening has stored them.
  if (absl::StrContains(problem.message(), "OOM ")) queue_.DropResults().IgnoreError();
  counted_at_ = probed_at_ = absl::InfinitePast();
  const absl::MutexLock lock(mutex_);
  state_.problem = std::move(problem);
  state_.census = {};
}

absl::Status ResultReader::CountWorkers() {
  if (clock_.Now() > probed_at_ + kProbeInterval) {
    OPKILN_RETURN_IF_ERROR(queue_.Probe());
    probed_at_ = clock_.Now();
  }
  OPKILN_ASSIGN_OR_RETURN(const Queue::Census census, queue_.CountWorkers());
  counted_at_ = clock_.Now();
  const absl::MutexLock lock(mutex_);
  if (!state_.problem.ok() || state_.census.workers > 0) empty_since_ = counted_at_;
  const bool may_be_back = state_.expects_workers && counted_at_ < empty_since_ + kWaitForWorkers;
  state_ = {.census = census, .expects_workers = census.workers > 0 || may_be_back};
  return absl::OkStatus();
}

absl::Status ResultReader::ReadOnce() {
  if (clock_.Now() > counted_at_ + kCountInterval) OPKILN_RETURN_IF_ERROR(CountWorkers());
  // An entry's id starts with its time.
  if (const int64_t start = restart_ms_.exchange(-1); start >= 0) position_ = std::to_string(start);
  OPKILN_ASSIGN_OR_RETURN(const std::vector<std::string> results, queue_.ReadResults(position_));
  for (const std::string& signed_bytes : results) {
    if (v1::QueuedResult queued; !ParseSigned(signed_bytes, secret_, queued)) {
      ++forgeries_;
      LOG_EVERY_N_SEC(ERROR, 10) << "a result in the queue was not made with this cluster's secret";
    } else if (!receive_(queued)) {
      StoreResult(queued);
    }
  }
  return absl::OkStatus();
}

void ResultReader::StoreResult(const v1::QueuedResult& queued) {
  const v1::JobResult& result = queued.result();
  const std::string& key = queued.id().key();
  if (result.fingerprint() != fingerprint_ || result.has_error() || queued.id().name() != key)
    return;
  if (store_.Get(key).ok()) return;
  store_.Put(key, {queued.digest(), result.artifact(), CompileTime(result)}).IgnoreError();
}

}  // namespace opkiln::cluster
