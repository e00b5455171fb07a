// The administrator's calls. They are rare and slow, so each holds a thread.

#ifndef OPKILN_SERVER_RPC_ADMIN_SERVICE_H_
#define OPKILN_SERVER_RPC_ADMIN_SERVICE_H_

#include <functional>
#include <memory>
#include <string>

#include "cache/disk_cache.h"
#include "server/cluster/admin_log.h"
#include "server/pins/pin_rebuilder.h"
#include "server/pins/pins.h"
#include "server/rpc/gate.h"
#include "server/rpc/lifetime.h"

namespace grpc {
class Service;
}  // namespace grpc

namespace opkiln {

// The references must outlive the service.
struct AdminParts {
  Toolchain toolchain;
  DiskCache& disk;
  Store& store;                                     // All tiers.
  std::function<absl::StatusOr<uint64_t>()> purge;  // Returns the number of keys removed.
  Pins& pins;
  const PinRebuilder& rebuilder;
  Gate& gate;
  Lifetime& lifetime;
  cluster::AdminLog* admin_log = nullptr;  // Only in a cluster.
};

std::shared_ptr<grpc::Service> NewAdminService(AdminParts parts);

}  // namespace opkiln

#endif  // OPKILN_SERVER_RPC_ADMIN_SERVICE_H_
