#ifndef OPKILN_SERVER_STATUS_MONITOR_H_
#define OPKILN_SERVER_STATUS_MONITOR_H_

#include <cstdint>
#include <map>
#include <string>

#include "server/pins/pins.h"
#include "server/rpc/grpc_frontend.h"
#include "server/rpc/handlers.h"
#include "server/rpc/lifetime.h"
#include "server/telemetry/metrics.h"

namespace opkiln {

// Each call copies the server's state to the metrics, the health checks and the log, and acts on
// what has changed. Not thread-safe.
class StatusMonitor {
 public:
  struct Parts {
    const Handlers& handlers;
    Metrics& metrics;
    GrpcFrontend& frontend;
    Pins& pins;
    Lifetime& lifetime;
  };

  explicit StatusMonitor(Parts parts) : parts_(parts) {}

  void operator()();

 private:
  void LogProblems(const v1::GetStatusResponse& status);

  Parts parts_;
  std::map<std::string, std::string> problems_;  // By kind.
  uint64_t removals_ = 0;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_STATUS_MONITOR_H_
