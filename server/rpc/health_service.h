// gRPC's health protocol. gRPC's own service would read any message from any caller.

#ifndef OPKILN_SERVER_RPC_HEALTH_SERVICE_H_
#define OPKILN_SERVER_RPC_HEALTH_SERVICE_H_

#include <grpcpp/generic/callback_generic_service.h>

#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "server/rpc/gate.h"

namespace opkiln {

// The service `live` is serving until `Close`. The empty name and opkiln.v1.Compiler are serving
// while the server is ready too. Where the gate lets no request be read, Check answers for the
// empty name and Watch for `live`, which is what probes and balancing clients ask. Thread-safe.
class HealthService final : public grpc::CallbackGenericService {
 public:
  explicit HealthService(const Gate& gate) : gate_(gate) {}

  void SetReady(bool is_ready);
  // Everything is NOT_SERVING from now on.
  void Close();

  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override;

 private:
  class Call;

  const Gate& gate_;
  absl::Mutex mutex_;  // Guards the calls' state too.
  bool is_ready_ ABSL_GUARDED_BY(mutex_) = true;
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;
  absl::flat_hash_set<Call*> watchers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_RPC_HEALTH_SERVICE_H_
