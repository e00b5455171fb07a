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

// Each step is one atomic call. Messages are sealed, and opaque here. Not thread-safe.
class Queue {
 public:
  struct Placed {
    bool has_workers = true;  // If not, nothing was queued.
    std::string result;       // Empty until a worker has finished.
  };

  struct Delivery {
    std::string ticket;  // Its stream and its place there.
    std::string name;
    std::string job;
    int count = 0;  // 1 the first time.
  };

  Queue(const QueueOptions& options, std::string_view fingerprint);

  // For servers. Queues the job unless one of its name is there, and keeps that one wanted for some
  // seconds. A warm-up job is queued anew if someone now waits.
  absl::StatusOr<Placed> Place(std::string_view name, std::string_view job, Priority priority);
  // Lets the next Place queue the job again.
  absl::Status Forget(std::string_view name);
  // The results after `position`, which it moves. Waits a moment for one. "0" is the start.
  absl::StatusOr<std::vector<std::string>> Follow(std::string& position);
  absl::Status DropResults();
  absl::StatusOr<int> CountWorkers();

  // For workers. Says that `worker` is alive and, with a ticket, that it is still at that job.
  absl::Status Beat(std::string_view worker, std::string_view ticket);
  absl::Status Leave(std::string_view worker);
  // The most urgent job that is still wanted, those of dead workers first. Waits a moment for one.
  absl::StatusOr<std::optional<Delivery>> Take(std::string_view worker);
  // With no result, only drops the job. Unless it `is_lasting`, a result is soon forgotten.
  absl::Status Finish(const Delivery& delivery, std::string_view result, bool is_lasting);

 private:
  absl::StatusOr<Reply> Run(std::string_view script, std::string_view a = "",
                            std::string_view b = "", std::string_view c = "",
                            std::string_view d = "");

  Valkey valkey_;
  const std::string prefix_;
};

}  // namespace opkiln::cluster

#endif  // OPKILN_SERVER_CLUSTER_QUEUE_H_
