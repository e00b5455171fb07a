#ifndef OPKILN_CLIENT_JOB_REPORTER_H_
#define OPKILN_CLIENT_JOB_REPORTER_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/periodic.h"
#include "client/client.h"
#include "client/connection.h"
#include "opkiln/v1/service.pb.h"

namespace opkiln::client {

// Tells a server how one process of a job fares, from a thread of its own: within a second of a
// change, and otherwise every 15 s. What cannot be sent is kept for later. It starts no per-user
// server. Thread-safe, and only the destructor waits, for a few seconds at most.
class JobReporter {
 public:
  // It takes nothing from the environment.
  JobReporter(ClientOptions options, const std::string& job);
  ~JobReporter();

  void Count(const absl::StatusOr<CompiledKernel>& answer);
  void CountWait(absl::Duration time);
  void SetFusion(const v1::Fusion& fusion);

 private:
  void SendIfDue();
  // Takes the next report, unless one is still unacknowledged, and returns whether it got through.
  bool Send(bool has_ended);
  absl::Status Deliver(const v1::ReportJobRequest& report);

  const ClientOptions options_;
  const Clock clock_;
  // For one thread at a time.
  std::optional<Connection> connection_;
  std::optional<v1::ReportJobRequest> unacknowledged_;
  absl::Time tried_at_ = absl::InfinitePast();

  absl::Mutex mutex_;
  v1::ReportJobRequest next_ ABSL_GUARDED_BY(mutex_);
  bool has_changed_ ABSL_GUARDED_BY(mutex_) = false;

  std::optional<Periodic> thread_;
};

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_JOB_REPORTER_H_
