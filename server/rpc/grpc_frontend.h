// The listening gRPC server.

#ifndef OPKILN_SERVER_RPC_GRPC_FRONTEND_H_
#define OPKILN_SERVER_RPC_GRPC_FRONTEND_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/auth/tls.h"
#include "server/rpc/address.h"
#include "server/rpc/gate.h"

namespace grpc {
class Service;
}  // namespace grpc

namespace opkiln {

// Serves the given services, health and reflection.
class GrpcFrontend {
 public:
  using Services = std::vector<std::shared_ptr<grpc::Service>>;

  static absl::StatusOr<std::unique_ptr<GrpcFrontend>> Start(const Address& address,
                                                             const TlsFiles& tls, Gate& gate,
                                                             Services services);

  virtual ~GrpcFrontend() = default;

  // With the port that was really bound.
  virtual const Address& address() const = 0;

  // Whether the file of its Unix socket was removed or replaced, so that nobody can connect.
  virtual bool HasLostSocket() const = 0;

  // What health checks of opkiln.v1.Compiler, and of the server as a whole, answer.
  virtual void SetReady(bool is_ready) = 0;

  // Makes them answer NOT_SERVING for good.
  virtual void MarkNotServing() = 0;

  // Takes no new calls, and cancels those still open at `deadline`. Returns when the handlers have
  // replied to all, cancelled or not.
  virtual void Drain(absl::Time deadline) = 0;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_RPC_GRPC_FRONTEND_H_
