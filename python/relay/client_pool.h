#ifndef OPKILN_PYTHON_RELAY_CLIENT_POOL_H_
#define OPKILN_PYTHON_RELAY_CLIENT_POOL_H_

#include <memory>

#include "client/client.h"
#include "python/relay/recently_used.h"

namespace opkiln::relay {

// The clients that were last used, so that calls with equal options share a connection and a
// bundle. Thread-safe.
class ClientPool {
 public:
  // A new one if a file that the options name has changed, as a renewed token does.
  std::shared_ptr<const client::Client> Get(const client::ClientOptions& options);

 private:
  RecentlyUsed<const client::Client> clients_;
};

}  // namespace opkiln::relay

#endif  // OPKILN_PYTHON_RELAY_CLIENT_POOL_H_
