// The streams and leases of one compiler in Valkey. docs/cluster.md lists them.

#ifndef OPKILN_SERVER_CLUSTER_QUEUE_H_
#define OPKILN_SERVER_CLUSTER_QUEUE_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/cluster/valkey.h"
#include "server/jobs/origin.h"

namespace opkiln::cluster {

// Each step is one atomic call. Messages are signed, and opaque here. Not thread-safe.
class Queue {
 public:
  struct Enqueued {
    bool has_workers = true;  // If not, nothing was queued.
    std::string result;       // Empty until a worker has finished.
  };

  struct Delivery {
    std::string ticket;  // Its stream and its id there.
    std::string name;
    std::string job;
    int count = 0;  // 1 the first time.
  };

  struct Census {
    int workers = 0;    // With our secret.
    int strangers = 0;  // With another.
  };

  Queue(const QueueOptions& options, std::string_view fingerprint);

  // For servers. Queues the job unless one of that name is queued, and renews its lease for some
  // seconds. A warm-up job moves to the urgent stream if someone now waits for it.
  absl::StatusOr<Enqueued> Enqueue(std::string_view name, std::string_view job, Priority priority);
  // Lets the next Enqueue queue the job again.
  absl::Status Forget(std::string_view name);
  // The results after `position`, which it moves. Waits a moment for one. "0" is the start.
  absl::StatusOr<std::vector<std::string>> ReadResults(std::string& position);
  absl::Status DropResults();
  // Also reports that a server with this secret is alive.
  absl::StatusOr<Census> CountWorkers();

  // Runs every command that servers and workers need. It fails while Valkey is out of memory, is a
  // read-only replica or forbids one of them.
  absl::Status Probe();

  // For workers. Reports that `worker` is alive and, with a ticket, still running that job.
  absl::Status Heartbeat(std::string_view worker, std::string_view ticket);
  absl::Status Leave(std::string_view worker);
  // The most urgent job that is still wanted, those of dead workers first. Waits a moment for one.
  // NOT_FOUND while there is no server, and FAILED_PRECONDITION while all have another secret.
  absl::StatusOr<std::optional<Delivery>> Take(std::string_view worker);
  // With no result, only drops the job. Unless it `is_reusable`, a result is soon forgotten.
  absl::Status Finish(const Delivery& delivery, std::string_view result, bool is_reusable);

 private:
  absl::StatusOr<Reply> Run(std::string_view script, std::string_view a = "",
                            std::string_view b = "", std::string_view c = "",
                            std::string_view d = "");

  Valkey valkey_;
  const std::string prefix_;
  const std::string own_workers_;  // The key of the workers with our secret.
};

}  // namespace opkiln::cluster

#endif  // OPKILN_SERVER_CLUSTER_QUEUE_H_
