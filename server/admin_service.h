// The administrator's calls. They are rare and slow, so each holds a thread.

#ifndef OPKILN_SERVER_ADMIN_SERVICE_H_
#define OPKILN_SERVER_ADMIN_SERVICE_H_

#include <memory>
#include <string>

#include "cache/disk_cache.h"
#include "cache/memory_tier.h"
#include "server/cluster/notice_board.h"
#include "server/gate.h"
#include "server/lifetime.h"
#include "server/pins.h"
#include "server/stockist.h"

namespace grpc {
class Service;
}  // namespace grpc

namespace opkiln {

// The references must outlive the service.
struct AdminParts {
  Toolchain toolchain;
  DiskCache& disk;
  MemoryTier& memory;
  Pins& pins;
  const Stockist& stockist;
  Gate& gate;
  Lifetime& lifetime;
  cluster::NoticeBoard* notices = nullptr;  // Only in a cluster.
};

std::shared_ptr<grpc::Service> NewAdminService(AdminParts parts);

}  // namespace opkiln

#endif  // OPKILN_SERVER_ADMIN_SERVICE_H_
