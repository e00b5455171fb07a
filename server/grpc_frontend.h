// Carries gRPC calls to the handlers.

#ifndef OPKILN_SERVER_GRPC_FRONTEND_H_
#define OPKILN_SERVER_GRPC_FRONTEND_H_

#include <memory>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/address.h"
#include "server/handlers.h"
#include "server/lifetime.h"

namespace opkiln {

// Serves opkiln.v1.Compiler, health and reflection. A call that waits holds no thread.
class GrpcFrontend {
 public:
  // `handlers` and `lifetime` must outlive the result. `import_threads` work on large requests.
  static absl::StatusOr<std::unique_ptr<GrpcFrontend>> Start(const Address& address,
                                                             int import_threads,
                                                             const Handlers& handlers,
                                                             Lifetime& lifetime);

  virtual ~GrpcFrontend() = default;

  // With the port that was really bound.
  virtual const Address& address() const = 0;

  // Takes no new calls, and cancels those still open at `deadline`. Returns when the handlers have
  // replied to all, cancelled or not.
  virtual void Drain(absl::Time deadline) = 0;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_GRPC_FRONTEND_H_
