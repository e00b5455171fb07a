#include "client/job_reporter.h"

#include <random>
#include <utility>

#include "base/status_macros.h"
#include "client/user_server.h"

namespace opkiln::client {
namespace {

constexpr absl::Duration kReportInterval = absl::Seconds(1);
constexpr absl::Duration kRetryInterval = absl::Seconds(5);
constexpr absl::Duration kHeartbeatInterval = absl::Seconds(15);
constexpr absl::Duration kReportTimeout = absl::Seconds(2);
constexpr int kMaxReportedKeys = 1000;

}  // namespace

JobReporter::JobReporter(ClientOptions options, const std::string& job)
    : options_(std::move(options)) {
  std::random_device random;
  next_.set_name(job);
  next_.set_process(std::uniform_int_distribution<uint64_t>()(random));
  thread_.emplace(clock_, kReportInterval, [this] { SendIfDue(); });
}

JobReporter::~JobReporter() {
  thread_.reset();
  if (!unacknowledged_ || Send(/*has_ended=*/false)) Send(/*has_ended=*/true);
}

void JobReporter::Count(const absl::StatusOr<CompiledKernel>& answer) {
  const absl::MutexLock lock(mutex_);
  has_changed_ = true;
  v1::JobCounts& counts = *next_.mutable_counts();
  const bool has_room = next_.local_keys_size() + next_.hit_keys_size() < kMaxReportedKeys;
  if (!answer.ok()) {
    counts.set_failures(counts.failures() + 1);
  } else if (answer->is_local) {
    counts.set_local_hits(counts.local_hits() + 1);
    if (has_room) next_.add_local_keys(answer->key);
  } else if (answer->cache_hit || answer->merged) {
    counts.set_hits(counts.hits() + 1);
    if (has_room) next_.add_hit_keys(answer->key);
  } else {
    counts.set_compiles(counts.compiles() + 1);
  }
}

void JobReporter::CountWait(absl::Duration time) {
  const absl::MutexLock lock(mutex_);
  has_changed_ = true;
  next_.mutable_counts()->set_seconds_waited(next_.counts().seconds_waited() +
                                             absl::ToDoubleSeconds(time));
}

void JobReporter::SetFusion(const v1::Fusion& fusion) {
  const absl::MutexLock lock(mutex_);
  has_changed_ = true;
  *next_.mutable_fusion() = fusion;
}

void JobReporter::SendIfDue() {
  absl::ReleasableMutexLock lock(mutex_);
  const absl::Duration silence = clock_.Now() - tried_at_;
  const bool is_due = unacknowledged_
                          ? silence > kRetryInterval
                          : has_changed_ || (next_.sequence() > 0 && silence > kHeartbeatInterval);
  lock.Release();
  if (is_due) Send(/*has_ended=*/false);
}

bool JobReporter::Send(bool has_ended) {
  if (!unacknowledged_) {
    const absl::MutexLock lock(mutex_);
    next_.set_sequence(next_.sequence() + 1);
    next_.set_has_ended(has_ended);
    unacknowledged_ = next_;
    next_.clear_counts();
    next_.clear_local_keys();
    next_.clear_hit_keys();
    has_changed_ = false;
  }
  const bool was_delivered = Deliver(*unacknowledged_).ok();
  tried_at_ = clock_.Now();
  if (was_delivered) {
    unacknowledged_.reset();
  } else {
    connection_.reset();
  }
  return was_delivered;
}

absl::Status JobReporter::Deliver(const v1::ReportJobRequest& report) {
  if (!connection_) {
    // The client that fetches kernels needs that token.
    if (HasTokenInPipe(options_.credentials))
      return absl::FailedPreconditionError("the token is in a pipe");
    OPKILN_ASSIGN_OR_RETURN(connection_,
                            options_.address.empty()
                                ? DialUserServer(options_)
                                : Connection::ToFirstOf(options_.address, options_.credentials));
  }
  return connection_->Call(clock_.Now() + kReportTimeout, [&](auto& stubs, auto& context) {
    v1::ReportJobResponse response;
    return stubs.compiler.ReportJob(&context, report, &response);
  });
}

}  // namespace opkiln::client
