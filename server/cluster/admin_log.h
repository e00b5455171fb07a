#ifndef OPKILN_SERVER_CLUSTER_ADMIN_LOG_H_
#define OPKILN_SERVER_CLUSTER_ADMIN_LOG_H_

#include <atomic>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "base/periodic.h"
#include "opkiln/v1/cluster.pb.h"
#include "server/cluster/queue.h"
#include "server/pins/pins.h"

namespace opkiln::cluster {

// Carries pins and purges to every replica. On each subject the latest notice wins, and each server
// posts again what the board has lost. Thread-safe.
class NoticeBoard {
 public:
  struct Parts {
    std::filesystem::path file;  // Remembers what has been obeyed.
    Pins& pins;
    std::function<absl::Status()> purge;
    // Called at the start and after a purge, with the time from which results still count.
    std::function<void(absl::Time)> follow_from;
  };
  using Deed = absl::FunctionRef<absl::Status()>;

  NoticeBoard(const QueueOptions& options, std::string_view fingerprint, Parts parts);

  // Each does the deed here, with no notice obeyed meanwhile. If it succeeds, the other servers
  // hear of it when the queue is there.
  absl::Status AnnouncePin(const std::string& label, Deed deed);
  absl::Status AnnouncePurge(Deed deed);

 private:
  absl::Status Announce(const std::string& subject, Deed deed);
  void Remember(const std::string& subject, int64_t stamp) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Reconcile();
  absl::Status Post(const std::string& subject, int64_t stamp);
  absl::Status Obey(const std::string& subject);

  const std::string secret_;
  const Parts parts_;
  Valkey valkey_;
  Queue queue_;
  std::atomic<bool> has_purged_ = false;  // And has yet to drop the stream's results.

  absl::Mutex mutex_;
  v1::Obeyed obeyed_ ABSL_GUARDED_BY(mutex_);

  std::optional<Periodic> thread_;
};

}  // namespace opkiln::cluster

#endif  // OPKILN_SERVER_CLUSTER_ADMIN_LOG_H_
