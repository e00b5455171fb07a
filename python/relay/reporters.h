#ifndef OPKILN_PYTHON_RELAY_REPORTERS_H_
#define OPKILN_PYTHON_RELAY_REPORTERS_H_

#include <list>
#include <memory>
#include <string>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "client/job_reporter.h"

namespace opkiln::relay {

// One reporter for each server and job name. Thread-safe.
class Reporters {
 public:
  // Null if `job` is empty. If there are too many, the one that was used longest ago ends.
  std::shared_ptr<client::JobReporter> Get(const client::ClientOptions& options,
                                           const std::string& job);
  // Sends the last reports.
  void End();

 private:
  using Entry = std::pair<std::string, std::shared_ptr<client::JobReporter>>;

  absl::Mutex mutex_;
  std::list<Entry> reporters_ ABSL_GUARDED_BY(mutex_);  // The latest used comes first.
};

}  // namespace opkiln::relay

#endif  // OPKILN_PYTHON_RELAY_REPORTERS_H_
