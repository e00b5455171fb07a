#include "server/cluster/cluster_executor.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "server/cluster/signing.h"
#include "server/jobs/wire_error.h"

namespace opkiln::cluster {
namespace {

constexpr absl::Duration kRenewInterval = absl::Seconds(1);
constexpr std::string_view kNoWorker =
    "no worker of the queue has this server's fingerprint and --ptxas version";
constexpr std::string_view kOtherSecret =
    "the queue's workers have another OPKILN_QUEUE_SECRET_FILE";

std::string_view WhyNoWorker(const Queue::Census& census) {
  return census.strangers > 0 ? kOtherSecret : kNoWorker;
}

}  // namespace

ClusterExecutor::ClusterExecutor(const QueueOptions& options, const std::string& fingerprint,
                                 std::unique_ptr<Executor> local, Store& store, Metrics& metrics,
                                 const Clock& clock)
    : secret_(options.secret),
      clock_(clock),
      queue_(options, fingerprint),
      local_size_(local->Load()),
      waiting_(local_size_.queue_size, /*workers=*/0, metrics, clock),
      local_(std::move(local)),
      results_(options, fingerprint, store, clock,
               [this](const v1::QueuedResult& result) {
                 return Deliver(result, /*is_from_lease=*/false);
               }),
      thread_([this] { Run(); }) {}

void ClusterExecutor::Submit(Task task) {
  waiting_.Push(std::move(task));
  Wake();
}

void ClusterExecutor::Expedite(const std::string& key, const Origin& origin) {
  local_->Expedite(key, origin);
  waiting_.Expedite(key, origin);
  const absl::MutexLock lock(mutex_);
  if (const auto entry = in_flight_.find(key); entry != in_flight_.end()) {
    entry->second.task.origin = origin;
    entry->second.due = absl::InfinitePast();
  }
  is_woken_ = true;
}

ExecutorLoad ClusterExecutor::Load() const {
  ExecutorLoad load = local_->Load();
  const ResultReader::State state = results_.state();
  load.cluster = {.is_connected = state.problem.ok(),
                  .workers = state.census.workers,
                  .forgeries = results_.forgeries(),
                  .queue_problem = state.problem};
  if (state.census.strangers > 0) {
    load.cluster->secret_problem = absl::FailedPreconditionError(absl::StrCat(
        state.census.strangers, " of the queue's workers have another OPKILN_QUEUE_SECRET_FILE"));
  }
  if (load.workers == 0 && state.problem.ok() && state.census.workers == 0)
    load.problem = absl::UnavailableError(WhyNoWorker(state.census));
  const absl::MutexLock lock(mutex_);
  waiting_.AddTo(load);
  load.queued += static_cast<int>(in_flight_.size());
  for (const auto& [name, entry] : in_flight_)
    load.queued_warm_up += entry.task.origin.priority == Priority::kWarmUp ? 1 : 0;
  return load;
}

void ClusterExecutor::Stop() {
  waiting_.Stop();
  absl::ReleasableMutexLock lock(mutex_);
  is_stopped_ = is_woken_ = true;
  auto unfinished = std::exchange(in_flight_, {});
  lock.Release();
  for (auto& [name, entry] : unfinished) entry.task.done(Stopping());
  local_->Stop();
}

void ClusterExecutor::Wake() {
  const absl::MutexLock lock(mutex_);
  is_woken_ = true;
}

void ClusterExecutor::Run() {
  for (absl::Time swept_at;;) {
    if (clock_.Now() > swept_at + TaskQueue::kSweepInterval) {
      swept_at = clock_.Now();
      DropAbandoned();
    }
    absl::ReleasableMutexLock lock(mutex_);
    if (is_stopped_) return;
    TakeWaitingTasks();
    const absl::Time now = clock_.Now();
    const auto next = std::ranges::min_element(in_flight_, {},
                                               [](const auto& entry) { return entry.second.due; });
    if (next == in_flight_.end() || next->second.due > now) {
      clock_.Await(mutex_, absl::Condition(&is_woken_), now + TaskQueue::kSweepInterval);
      is_woken_ = false;
      continue;
    }
    auto& [name, entry] = *next;
    entry.due = now + kRenewInterval;
    const Priority priority = entry.task.origin.priority;
    v1::QueuedJob job;
    *job.mutable_job() = entry.task.job;
    job.mutable_id()->set_key(entry.task.key);
    job.mutable_id()->set_name(name);
    job.mutable_id()->set_number(entry.number);
    job.mutable_id()->set_request_id(entry.task.origin.request_id);
    lock.Release();
    Enqueue(job, priority);
  }
}

void ClusterExecutor::DropAbandoned() {
  std::vector<Task> abandoned;
  absl::ReleasableMutexLock lock(mutex_);
  absl::erase_if(in_flight_, [&](auto& entry) {
    if (entry.second.task.still_wanted()) return false;
    abandoned.push_back(std::move(entry.second.task));
    return true;
  });
  lock.Release();
  for (Task& task : abandoned) task.done(Abandoned());
}

void ClusterExecutor::TakeWaitingTasks() {
  while (const std::optional<Priority> priority = waiting_.NextPriority()) {
    const auto ahead = std::ranges::count_if(in_flight_, [&](const auto& entry) {
      return entry.second.task.origin.priority <= *priority;
    });
    if (ahead >= 2 * results_.state().census.workers + 2) return;
    // A backlog stays here during an outage, for the cluster to take once it is back.
    if (local_->Load().queued > local_size_.workers) return;
    std::optional<Task> task = waiting_.Pop();
    if (!task) return;
    waiting_.Release();  // --queue-size does not count the tasks in flight.
    const uint64_t number = numbers_();
    const bool is_shared = task->is_shared && !in_flight_.contains(task->key);
    std::string name = is_shared ? task->key : absl::StrCat(task->key, ".", number);
    in_flight_.emplace(std::move(name), InFlight{*std::move(task), number, clock_.Now()});
  }
}

void ClusterExecutor::Enqueue(const v1::QueuedJob& job, Priority priority) {
  const std::string& name = job.id().name();
  const ResultReader::State state = results_.state();
  if (!state.problem.ok()) return RunLocally(name, state.problem.message());
  const absl::StatusOr<Queue::Enqueued> reply = queue_.Enqueue(name, Sign(job, secret_), priority);
  if (!reply.ok()) return RunLocally(name, reply.status().message());
  if (!reply->has_workers) return RunLocally(name, WhyNoWorker(state.census));
  if (reply->result.empty()) return;
  if (v1::QueuedResult result;
      ParseSigned(reply->result, secret_, result) && result.id().name() == name) {
    Deliver(result, /*is_from_lease=*/true);
  } else {
    // While a secret is being changed, the other secret's workers take our jobs too.
    queue_.Forget(name).IgnoreError();
    queue_.Enqueue(name, Sign(job, secret_), priority).IgnoreError();
  }
}

bool ClusterExecutor::Deliver(const v1::QueuedResult& queued, bool is_from_lease) {
  absl::ReleasableMutexLock lock(mutex_);
  const auto entry = in_flight_.find(queued.id().name());
  if (entry == in_flight_.end()) return false;
  is_woken_ = true;
  const bool is_ours = entry->second.number == queued.id().number();
  // Another server's failure may be stale, so queue the job again and see what its lease says.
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
      Wake();
    };
    return local_->Submit(std::move(task));
  }
  // Clients send again what is UNAVAILABLE, which helps only if workers are likely to be back.
  const bool is_retryable = results_.state().expects_workers;
  task.done(absl::Status(
      is_retryable ? absl::StatusCode::kUnavailable : absl::StatusCode::kFailedPrecondition,
      absl::StrCat(reason, ", and the server has no workers of its own")));
}

}  // namespace opkiln::cluster
