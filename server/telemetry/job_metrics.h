#ifndef OPKILN_SERVER_TELEMETRY_JOB_METRICS_H_
#define OPKILN_SERVER_TELEMETRY_JOB_METRICS_H_

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "opkiln/v1/service.pb.h"

namespace opkiln {

// The series that come from jobs' reports. A user is the name of a token or a certificate, and
// those after the first 64 share one label. Thread-safe.
class JobMetrics {
 public:
  explicit JobMetrics(prometheus::Registry& registry);

  // Starts its series at 0, so that its first report shows as an increase.
  void AddUser(const std::string& user) { Count(user, {}, absl::ZeroDuration()); }
  void Count(const std::string& user, const v1::JobCounts& counts, absl::Duration saved);
  // Users who are left out have no running job.
  void SetFusion(const std::map<std::string, v1::Fusion>& by_user);

  uint64_t local_hits() const;

 private:
  std::string LabelOf(const std::string& user) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  prometheus::Family<prometheus::Counter>& kernels_;
  prometheus::Family<prometheus::Counter>& waited_;
  prometheus::Family<prometheus::Counter>& saved_;
  prometheus::Family<prometheus::Gauge>& nodes_;
  prometheus::Family<prometheus::Gauge>& unfused_regions_;

  mutable absl::Mutex mutex_;
  std::set<std::string> labels_ ABSL_GUARDED_BY(mutex_);
  uint64_t local_hits_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_TELEMETRY_JOB_METRICS_H_
