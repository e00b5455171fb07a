// The port for Prometheus and for probes.

#ifndef OPKILN_SERVER_HTTP_HTTP_FRONTEND_H_
#define OPKILN_SERVER_HTTP_HTTP_FRONTEND_H_

#include <memory>

#include "absl/status/statusor.h"
#include "server/rpc/address.h"
#include "server/telemetry/metrics.h"

namespace opkiln {

// Serves /metrics and /ready until it is destroyed.
class HttpFrontend {
 public:
  // `metrics` must outlive the result.
  static absl::StatusOr<std::unique_ptr<HttpFrontend>> Start(const Address& address,
                                                             const Metrics& metrics);
  virtual ~HttpFrontend() = default;

  // With the port that was really bound.
  virtual const Address& address() const = 0;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_HTTP_HTTP_FRONTEND_H_
