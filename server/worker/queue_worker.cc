#include "server/worker/queue_worker.h"

#include <random>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/periodic.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "opkiln/v1/cluster.pb.h"
#include "server/cluster/queue.h"
#include "server/cluster/signing.h"
#include "server/jobs/cache_key.h"
#include "server/jobs/wire_error.h"
#include "server/pool/supervised_worker.h"
#include "server/telemetry/log.h"

namespace opkiln::cluster {
namespace {

constexpr int kMaxDeliveries = 3;
constexpr absl::Duration kHeartbeatInterval = absl::Milliseconds(500);
constexpr absl::Duration kReconnectInterval = absl::Milliseconds(200);

class QueueWorker {
 public:
  explicit QueueWorker(const QueueWorkerOptions& options) : options_(options) {}

  absl::Status Serve(const std::atomic<bool>& is_ending) {
    OPKILN_RETURN_IF_ERROR(compiler_.EnsureStarted());
    queue_.Leave(name_).IgnoreError();
    {
      Queue heartbeat_queue(options_.queue, options_.command.fingerprint);
      const Clock clock;
      const Periodic heartbeat(clock, kHeartbeatInterval, [&] {
        if (can_work_) heartbeat_queue.Heartbeat(name_, Ticket()).IgnoreError();
      });
      while (!is_ending) {
        absl::Status status = can_work_ ? absl::OkStatus() : Join();
        if (status.ok()) status = TakeOne();
        if (status.ok()) continue;
        // Servers must still see a worker that has none of its own to work for.
        can_work_ = can_work_ && !absl::IsUnavailable(status);
        if (!absl::IsNotFound(status)) LOG_EVERY_N_SEC(ERROR, 10) << status.message();
        absl::SleepFor(kReconnectInterval);
      }
    }
    queue_.Leave(name_).IgnoreError();
    return absl::OkStatus();
  }

 private:
  absl::Status Join() {
    OPKILN_RETURN_IF_ERROR(compiler_.EnsureStarted());
    OPKILN_RETURN_IF_ERROR(queue_.Probe());
    OPKILN_RETURN_IF_ERROR(queue_.Heartbeat(name_, ""));  // Makes the streams.
    can_work_ = true;
    return absl::OkStatus();
  }

  absl::Status TakeOne() {
    SetTicket("");
    OPKILN_RETURN_IF_ERROR(compiler_.EnsureStarted());
    OPKILN_ASSIGN_OR_RETURN(const std::optional<Queue::Delivery> delivery, queue_.Take(name_));
    if (!delivery) return absl::OkStatus();
    SetTicket(delivery->ticket);
    v1::QueuedJob queued;
    if (!ParseSigned(delivery->job, options_.queue.secret, queued) ||
        !MatchesNameAndKey(queued, *delivery)) {
      Log(absl::LogSeverity::kError, "refused a job that was not made with this cluster's secret");
      // A server with another secret fails to verify this, and queues the job again.
      const v1::QueuedResult refusal;
      return queue_.Finish(*delivery, Sign(refusal, options_.queue.secret), /*is_reusable=*/false);
    }
    absl::StatusOr<v1::JobResult> result = Compile(queued, delivery->count);
    if (absl::IsUnavailable(result.status()))
      return result.status();  // The job stays this worker's.

    v1::QueuedResult reply;
    *reply.mutable_id() = queued.id();
    const bool is_reusable =
        result.ok() && !result->has_error() && queued.id().name() == queued.id().key();
    if (result.ok()) {
      reply.set_digest(Sha256Hex(result->artifact()));
      *reply.mutable_result() = *std::move(result);
    } else {
      *reply.mutable_failure() = ToWire(result.status());
    }
    return queue_.Finish(*delivery, Sign(reply, options_.queue.secret), is_reusable);
  }

  bool MatchesNameAndKey(const v1::QueuedJob& queued, const Queue::Delivery& delivery) const {
    return queued.id().name() == delivery.name &&
           queued.id().key() == KeyOf(queued.job(), options_.command.fingerprint);
  }

  absl::StatusOr<v1::JobResult> Compile(const v1::QueuedJob& queued, int deliveries) {
    if (deliveries > kMaxDeliveries)
      return absl::InternalError(
          absl::StrCat(kMaxDeliveries, " workers were lost over this graph"));
    Log(absl::LogSeverity::kInfo, "compiling",
        {{"request_id", queued.id().request_id()}, {"key", queued.id().key()}});
    return compiler_.Run({.job = queued.job(),
                          .origin = {.request_id = queued.id().request_id()},
                          .still_wanted = [] { return true; }},
                         options_.job_timeout);
  }

  std::string Ticket() {
    const absl::MutexLock lock(mutex_);
    return ticket_;
  }

  void SetTicket(std::string ticket) {
    const absl::MutexLock lock(mutex_);
    ticket_ = std::move(ticket);
  }

  const QueueWorkerOptions& options_;
  const std::string name_ =
      absl::StrCat(absl::Hex(std::random_device()()), absl::Hex(std::random_device()()));
  std::atomic<bool> can_work_ = false;  // If not, it must not count as alive.
  Metrics metrics_;
  SupervisedWorker compiler_{options_.command, metrics_};
  Queue queue_{options_.queue, options_.command.fingerprint};

  absl::Mutex mutex_;
  std::string ticket_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::Status ServeQueue(const QueueWorkerOptions& options, const std::atomic<bool>& is_ending) {
  return QueueWorker(options).Serve(is_ending);
}

}  // namespace opkiln::cluster
