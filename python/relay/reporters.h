#ifndef OPKILN_PYTHON_RELAY_REPORTERS_H_
#define OPKILN_PYTHON_RELAY_REPORTERS_H_

#include <memory>
#include <string>

#include "client/job_reporter.h"
#include "python/relay/recently_used.h"

namespace opkiln::relay {

// One reporter for each server and job name. Thread-safe.
class Reporters {
 public:
  // Null if `job` is empty. If there are too many, the one that was used longest ago ends.
  std::shared_ptr<client::JobReporter> Get(const client::ClientOptions& options,
                                           const std::string& job);
  // Sends the last reports.
  void End() { reporters_.Clear(); }

 private:
  RecentlyUsed<client::JobReporter> reporters_;
};

}  // namespace opkiln::relay

#endif  // OPKILN_PYTHON_RELAY_REPORTERS_H_
