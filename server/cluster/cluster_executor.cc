#include "server/cluster/cluster_executor.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "server/cluster/signing.h"
#include "server/jobs/wire_error.h"

namespace opkiln::cluster {
namespace {

constexpr absl::Duration kRenewInterval = absl::Seconds(1);
constexpr std::string_view kOtherSecret =
    "the queue's workers have another OPKILN_QUEUE_SECRET_FILE";

}  // namespace

ClusterExecutor::ClusterExecutor(const QueueOptions& options, const std::string& fingerprint,
                                 std::unique_ptr<Executor> local, Store& store, Metrics& metrics)
    : secret_(options.secret),
      queue_(options, fingerprint),
      waiting_(metrics),
      local_(std::move(local)),
      local_size_(local_->Load()),
      results_(options, fingerprint, store,
               [this](const v1::QueuedResult& result) {
                 return Deliver(result, /*is_from_lease=*/false);
               }),
      thread_([this] { Run(); }) {}

void ClusterExecutor::Submit(Task task) {
  absl::ReleasableMutexLock lock(mutex_);
  if (is_stopped_) {
    lock.Release();
    return task.done(Stopping());
  }
  std::optional<Task> loser = waiting_.Push(std::move(task), std::max(local_size_.queue_size, 1));
  is_woken_ = true;
  lock.Release();
  if (loser) loser->done(QueueIsFull(local_size_.queue_size));
}

void ClusterExecutor::Expedite(const std::string& key, const Origin& origin) {
  local_->Expedite(key, origin);
  const absl::MutexLock lock(mutex_);
  waiting_.Expedite(key, origin);
  if (const auto job_in_flight = in_flight_.find(key); job_in_flight != in_flight_.end()) {
    job_in_flight->second.task.origin = origin;
    job_in_flight->second.due = absl::InfinitePast();
  }
  is_woken_ = true;
}

ExecutorLoad ClusterExecutor::Load() const {
  ExecutorLoad load = local_->Load();
  load.cluster = {results_.is_connected(), results_.workers(), results_.forgeries()};
  const absl::MutexLock lock(mutex_);
  load.queued += waiting_.size() + static_cast<int>(in_flight_.size());
  load.queued_warm_up += waiting_.SizeAt(Priority::kWarmUp);
  for (const auto& [name, job_in_flight] : in_flight_)
    load.queued_warm_up += job_in_flight.task.origin.priority == Priority::kWarmUp ? 1 : 0;
  return load;
}

void ClusterExecutor::Stop() {
  absl::ReleasableMutexLock lock(mutex_);
  is_stopped_ = is_woken_ = true;
  std::vector<Task> unfinished = waiting_.TakeAll();
  for (auto& [name, job_in_flight] : std::exchange(in_flight_, {}))
    unfinished.push_back(std::move(job_in_flight.task));
  lock.Release();
  for (Task& task : unfinished) task.done(Stopping());
  local_->Stop();
}

void ClusterExecutor::Run() {
  Priority priority = Priority::kWaiting;
  while (const std::optional<v1::QueuedJob> job = AwaitWork(priority)) Enqueue(*job, priority);
}

std::optional<v1::QueuedJob> ClusterExecutor::AwaitWork(Priority& priority) {
  while (true) {
    std::vector<Task> abandoned;
    absl::ReleasableMutexLock lock(mutex_);
    if (is_stopped_) return std::nullopt;
    Promote(abandoned);
    if (!abandoned.empty()) {
      lock.Release();
      for (Task& task : abandoned) task.done(Abandoned());
      continue;
    }
    const auto next = std::ranges::min_element(in_flight_, {},
                                               [](const auto& entry) { return entry.second.due; });
    if (next == in_flight_.end() || next->second.due > absl::Now()) {
      mutex_.AwaitWithTimeout(absl::Condition(&is_woken_), TaskQueue::kSweepPause);
      is_woken_ = false;
      continue;
    }
    InFlight& job_in_flight = next->second;
    job_in_flight.due = absl::Now() + kRenewInterval;
    priority = job_in_flight.task.origin.priority;
    v1::QueuedJob job;
    *job.mutable_job() = job_in_flight.task.job;
    job.mutable_id()->set_key(job_in_flight.task.key);
    job.mutable_id()->set_name(next->first);
    job.mutable_id()->set_number(job_in_flight.number);
    job.mutable_id()->set_request_id(job_in_flight.task.origin.request_id);
    return job;
  }
}

bool ClusterExecutor::HasRoomInFlight() const {
  const Priority next =
      waiting_.SizeAt(Priority::kWaiting) > 0 ? Priority::kWaiting : Priority::kWarmUp;
  const auto ahead = std::ranges::count_if(
      in_flight_, [&](const auto& entry) { return entry.second.task.origin.priority <= next; });
  // A backlog stays here during an outage, for the cluster to take once it is back.
  return waiting_.size() > 0 && ahead < 2 * results_.workers() + 2 &&
         local_->Load().queued <= local_size_.workers;
}

void ClusterExecutor::Promote(std::vector<Task>& abandoned) {
  const absl::Time now = absl::Now();
  if (now > swept_at_ + TaskQueue::kSweepPause) {
    swept_at_ = now;
    abandoned = waiting_.TakeAbandoned();
    absl::erase_if(in_flight_, [&](auto& entry) {
      if (entry.second.task.still_wanted()) return false;
      abandoned.push_back(std::move(entry.second.task));
      return true;
    });
  }
  while (HasRoomInFlight()) {
    Task next = waiting_.Pop().value();
    const uint64_t number = numbers_();
    const bool is_shared = next.is_shared && !in_flight_.contains(next.key);
    std::string name = is_shared ? next.key : absl::StrCat(next.key, ".", number);
    in_flight_.emplace(std::move(name), InFlight{std::move(next), number, now});
  }
}

void ClusterExecutor::Enqueue(const v1::QueuedJob& job, Priority priority) {
  const std::string& name = job.id().name();
  const absl::StatusOr<Queue::Enqueued> job_in_flight =
      results_.is_connected() ? queue_.Enqueue(name, Sign(job, secret_), priority)
                              : absl::UnavailableError("the queue is away");
  if (!job_in_flight.ok()) return RunLocally(name, job_in_flight.status().message());
  if (!job_in_flight->has_workers)
    return RunLocally(name,
                      "no worker of the queue has this server's fingerprint and --ptxas version");
  if (job_in_flight->result.empty()) return;
  if (v1::QueuedResult result;
      ParseSigned(job_in_flight->result, secret_, result) && result.id().name() == name) {
    Deliver(result, /*is_from_lease=*/true);
  } else {
    queue_.Forget(name).IgnoreError();
    RunLocally(name, kOtherSecret);
  }
}

bool ClusterExecutor::Deliver(const v1::QueuedResult& queued, bool is_from_lease) {
  absl::ReleasableMutexLock lock(mutex_);
  const auto entry = in_flight_.find(queued.id().name());
  if (entry == in_flight_.end()) return false;
  is_woken_ = true;
  const bool is_ours = entry->second.number == queued.id().number();
  // Another server's failure may be an old one, which only its lease can tell.
  if ((queued.has_failure() || queued.result().has_error()) && !is_ours && !is_from_lease) {
    entry->second.due = absl::InfinitePast();
    return true;
  }
  Task task = std::move(in_flight_.extract(entry).mapped().task);
  lock.Release();
  v1::JobResult result = queued.result();
  result.set_is_from_peer(!is_ours);
  task.done(queued.has_failure() ? absl::StatusOr<v1::JobResult>(FromWire(queued.failure()))
                                 : std::move(result));
  return true;
}

void ClusterExecutor::RunLocally(const std::string& name, std::string_view reason) {
  absl::ReleasableMutexLock lock(mutex_);
  auto entry = in_flight_.extract(name);
  lock.Release();
  if (!entry) return;
  Task& task = entry.mapped().task;
  if (local_size_.workers > 0) {
    task.done = [this, done = std::move(task.done)](absl::StatusOr<v1::JobResult> result) mutable {
      done(std::move(result));
      const absl::MutexLock wake(mutex_);
      is_woken_ = true;
    };
    return local_->Submit(std::move(task));
  }
  // Clients send again what is UNAVAILABLE, which helps only if workers are likely to be back.
  const bool is_retryable = results_.expects_workers() && reason != kOtherSecret;
  task.done(absl::Status(
      is_retryable ? absl::StatusCode::kUnavailable : absl::StatusCode::kFailedPrecondition,
      absl::StrCat(reason, ", and the server has no workers of its own")));
}

}  // namespace opkiln::cluster
