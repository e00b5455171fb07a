// Carries the calls of opkiln.v1.Compiler to the handlers. A call that waits holds no thread.

#ifndef OPKILN_SERVER_RPC_COMPILER_SERVICE_H_
#define OPKILN_SERVER_RPC_COMPILER_SERVICE_H_

#include <memory>

#include "server/rpc/gate.h"
#include "server/rpc/handlers.h"
#include "server/rpc/lifetime.h"

namespace grpc {
class Service;
}  // namespace grpc

namespace opkiln {

// The references must outlive the result. `threads` work on batches and large requests.
std::shared_ptr<grpc::Service> NewCompilerService(int threads, const Handlers& handlers, Gate& gate,
                                                  Lifetime& lifetime, const Clock& clock);

}  // namespace opkiln

#endif  // OPKILN_SERVER_RPC_COMPILER_SERVICE_H_
