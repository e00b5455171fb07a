#include "server/cluster/cluster_executor.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "server/cluster/signing.h"
#include "server/jobs/wire_error.h"

namespace opkiln::cluster {
namespace {

constexpr absl::Duration kPlacePause = absl::Seconds(1);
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
      follower_(
          options, fingerprint, store,
          [this](const v1::QueuedResult& result) { return Take(result, /*is_asked_for=*/false); }),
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
  if (const auto placed = placed_.find(key); placed != placed_.end()) {
    placed->second.task.origin = origin;
    placed->second.due = absl::InfinitePast();
  }
  is_woken_ = true;
}

ExecutorLoad ClusterExecutor::Load() const {
  ExecutorLoad load = local_->Load();
  load.cluster = {follower_.is_connected(), follower_.workers(), follower_.forgeries()};
  const absl::MutexLock lock(mutex_);
  load.queued += waiting_.size() + static_cast<int>(placed_.size());
  load.queued_warm_up += waiting_.SizeAt(Priority::kWarmUp);
  for (const auto& [name, placed] : placed_)
    load.queued_warm_up += placed.task.origin.priority == Priority::kWarmUp ? 1 : 0;
  return load;
}

void ClusterExecutor::Stop() {
  absl::ReleasableMutexLock lock(mutex_);
  is_stopped_ = is_woken_ = true;
  std::vector<Task> unfinished = waiting_.TakeAll();
  for (auto& [name, placed] : std::exchange(placed_, {}))
    unfinished.push_back(std::move(placed.task));
  lock.Release();
  for (Task& task : unfinished) task.done(Stopping());
  local_->Stop();
}

void ClusterExecutor::Run() {
  Priority priority = Priority::kWaiting;
  while (const std::optional<v1::QueuedJob> job = AwaitWork(priority)) Place(*job, priority);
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
    const auto next =
        std::ranges::min_element(placed_, {}, [](const auto& entry) { return entry.second.due; });
    if (next == placed_.end() || next->second.due > absl::Now()) {
      mutex_.AwaitWithTimeout(absl::Condition(&is_woken_), TaskQueue::kSweepPause);
      is_woken_ = false;
      continue;
    }
    Placed& placed = next->second;
    placed.due = absl::Now() + kPlacePause;
    priority = placed.task.origin.priority;
    v1::QueuedJob job;
    *job.mutable_job() = placed.task.job;
    job.mutable_order()->set_key(placed.task.key);
    job.mutable_order()->set_name(next->first);
    job.mutable_order()->set_number(placed.number);
    job.mutable_order()->set_request_id(placed.task.origin.request_id);
    return job;
  }
}

bool ClusterExecutor::MayPlaceMore() const {
  const Priority next =
      waiting_.SizeAt(Priority::kWaiting) > 0 ? Priority::kWaiting : Priority::kWarmUp;
  const auto ahead = std::ranges::count_if(
      placed_, [&](const auto& entry) { return entry.second.task.origin.priority <= next; });
  // A backlog stays here during an outage, for the cluster to take once it is back.
  return waiting_.size() > 0 && ahead < 2 * follower_.workers() + 2 &&
         local_->Load().queued <= local_size_.workers;
}

void ClusterExecutor::Promote(std::vector<Task>& abandoned) {
  const absl::Time now = absl::Now();
  if (now > swept_at_ + TaskQueue::kSweepPause) {
    swept_at_ = now;
    abandoned = waiting_.TakeAbandoned();
    absl::erase_if(placed_, [&](auto& entry) {
      if (entry.second.task.still_wanted()) return false;
      abandoned.push_back(std::move(entry.second.task));
      return true;
    });
  }
  while (MayPlaceMore()) {
    Task next = waiting_.Pop().value();
    const uint64_t number = numbers_();
    const bool is_shared = next.is_shared && !placed_.contains(next.key);
    std::string name = is_shared ? next.key : absl::StrCat(next.key, ".", number);
    placed_.emplace(std::move(name), Placed{std::move(next), number, now});
  }
}

void ClusterExecutor::Place(const v1::QueuedJob& job, Priority priority) {
  const std::string& name = job.order().name();
  const absl::StatusOr<Queue::Placed> placed =
      follower_.is_connected() ? queue_.Place(name, Seal(job, secret_), priority)
                               : absl::UnavailableError("the queue is away");
  if (!placed.ok()) return RunLocally(name, placed.status().message());
  if (!placed->has_workers)
    return RunLocally(name,
                      "no worker of the queue has this server's fingerprint and --ptxas version");
  if (placed->result.empty()) return;
  if (v1::QueuedResult result;
      Unseal(placed->result, secret_, result) && result.order().name() == name) {
    Take(result, /*is_asked_for=*/true);
  } else {
    queue_.Forget(name).IgnoreError();
    RunLocally(name, kOtherSecret);
  }
}

bool ClusterExecutor::Take(const v1::QueuedResult& queued, bool is_asked_for) {
  absl::ReleasableMutexLock lock(mutex_);
  const auto entry = placed_.find(queued.order().name());
  if (entry == placed_.end()) return false;
  is_woken_ = true;
  const bool is_ours = entry->second.number == queued.order().number();
  // Another server's failure may be an old one, which only its lease can tell.
  if ((queued.has_failure() || queued.result().has_error()) && !is_ours && !is_asked_for) {
    entry->second.due = absl::InfinitePast();
    return true;
  }
  Task task = std::move(placed_.extract(entry).mapped().task);
  lock.Release();
  v1::JobResult result = queued.result();
  result.set_is_borrowed(!is_ours);
  task.done(queued.has_failure() ? absl::StatusOr<v1::JobResult>(FromWire(queued.failure()))
                                 : std::move(result));
  return true;
}

void ClusterExecutor::RunLocally(const std::string& name, std::string_view reason) {
  absl::ReleasableMutexLock lock(mutex_);
  auto entry = placed_.extract(name);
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
  const bool may_pass = follower_.expects_workers() && reason != kOtherSecret;
  task.done(absl::Status(
      may_pass ? absl::StatusCode::kUnavailable : absl::StatusCode::kFailedPrecondition,
      absl::StrCat(reason, ", and the server has no workers of its own")));
}

}  // namespace opkiln::cluster
