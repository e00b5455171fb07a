// What training jobs have reported of themselves. Elsewhere in the server, a job is one compile.

#ifndef OPKILN_SERVER_JOBS_JOB_TABLE_H_
#define OPKILN_SERVER_JOBS_JOB_TABLE_H_

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "base/clock.h"
#include "cache/store.h"
#include "opkiln/v1/service.pb.h"
#include "server/telemetry/metrics.h"

namespace opkiln {

// Keeps the 20,000 processes that reported last. Thread-safe.
class JobTable {
 public:
  JobTable(Store& store, Metrics& metrics, const Clock& clock)
      : store_(store), metrics_(metrics), clock_(clock) {}

  // A name as the table and the metrics have it: valid UTF-8, and short.
  static std::string Printable(std::string_view name);

  // Reads the store for each key, which also keeps a kernel that jobs use from being evicted.
  absl::Status Add(const std::string& user, const v1::ReportJobRequest& report);
  // The latest 1,000.
  v1::ListJobsResponse List() const;
  // Of the processes that are running.
  std::map<std::string, v1::Fusion> FusionByUser() const;

 private:
  struct Process {
    std::pair<std::string, uint64_t> id;  // With its user, who cannot speak for another's.
    std::shared_ptr<v1::JobSummary> job;  // Without what is summed over processes.
    uint64_t sequence = 0;
    absl::Time silent_at;  // It counts as running until then.
    v1::Fusion fusion;
  };

  // Makes it the first of the list.
  Process& FindOrAdd(const std::string& user, const v1::ReportJobRequest& report)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Duration CompileTimeOf(const google::protobuf::RepeatedPtrField<std::string>& keys) const;

  Store& store_;
  Metrics& metrics_;
  const Clock& clock_;

  mutable absl::Mutex mutex_;
  std::list<Process> processes_
      ABSL_GUARDED_BY(mutex_);  // By their last reports, the latest first.
  absl::flat_hash_map<std::pair<std::string, uint64_t>, std::list<Process>::iterator> by_id_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_JOBS_JOB_TABLE_H_
