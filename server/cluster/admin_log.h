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
#include "server/cluster/cluster_executor.h"
#include "server/cluster/queue.h"
#include "server/pins/pins.h"

namespace opkiln::cluster {

// Replicates pins and purges to every server. For each subject the latest notice wins, and each
// server publishes again what Valkey has lost. Thread-safe.
class AdminLog {
 public:
  struct Parts {
    std::filesystem::path file;  // Records which notices have been applied.
    Pins& pins;
    std::function<absl::Status()> purge;
    ClusterExecutor& executor;  // Is told to skip the results from before the last purge.
    const Clock& clock;
  };
  using AdminAction = absl::FunctionRef<absl::Status()>;

  AdminLog(const QueueOptions& options, std::string_view fingerprint, Parts parts);

  // Each runs the action on this server, and applies no notice meanwhile. If it succeeds, it is
  // published as soon as Valkey is reachable.
  absl::Status RecordPin(const std::string& label, AdminAction action);
  absl::Status RecordPurge(AdminAction action);

 private:
  absl::Status Record(const std::string& subject, AdminAction action);
  void SaveStamp(const std::string& subject, int64_t stamp) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Reconcile();
  // Whether it is a pinned set whose file was damaged. Its notice is then applied again.
  bool IsLost(const std::string& subject) const;
  absl::Status Publish(const std::string& subject, int64_t stamp);
  absl::Status Apply(const std::string& subject);

  const std::string secret_;
  const Parts parts_;
  Valkey valkey_;
  Queue queue_;
  std::atomic<bool> has_purged_ = false;  // A local purge must still empty the results stream.

  absl::Mutex mutex_;
  v1::AppliedNotices applied_ ABSL_GUARDED_BY(mutex_);

  std::optional<Periodic> thread_;
};

}  // namespace opkiln::cluster

#endif  // OPKILN_SERVER_CLUSTER_ADMIN_LOG_H_
