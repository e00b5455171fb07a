#ifndef OPKILN_CLIENT_RETRYING_CONNECTION_H_
#define OPKILN_CLIENT_RETRYING_CONNECTION_H_

#include <atomic>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/status_macros.h"
#include "client/client.h"
#include "client/connection.h"

namespace opkiln::client {

// Whether the same call may succeed later. Requests past a limit are never sent, so
// RESOURCE_EXHAUSTED means a full queue.
bool IsRetryable(const absl::Status& error);

// Calls a fixed address, or whichever per-user server runs at the time. Thread-safe.
class RetryingConnection {
 public:
  template <typename Stub, typename Request, typename Response>
  using Method = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Response*);

  explicit RetryingConnection(ClientOptions options) : options_(std::move(options)) {}

  // Runs `rpc` again after a retryable error, until the timeout or the deadline. A server that has
  // never been reached gets only the few seconds of gRPC's own retries, since its address may be
  // wrong.
  absl::Status Call(Connection::Rpc rpc, absl::Time deadline = absl::InfiniteFuture());
  absl::Status CallOnce(Connection::Rpc rpc);
  void MarkReached() { was_reached_ = true; }

  // The same for methods with one request and one response.
  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(Method<v1::Compiler::Stub, Request, Response> method,
                                const Request& request,
                                absl::Time deadline = absl::InfiniteFuture()) {
    Response response;
    const auto rpc = [&](auto& stubs, auto& context) {
      return (stubs.compiler.*method)(&context, request, &response);
    };
    OPKILN_RETURN_IF_ERROR(Call(rpc, deadline));
    return response;
  }
  template <typename Request, typename Response>
  absl::StatusOr<Response> CallOnce(Method<v1::Admin::Stub, Request, Response> method,
                                    const Request& request) {
    Response response;
    const auto rpc = [&](auto& stubs, auto& context) {
      return (stubs.admin.*method)(&context, request, &response);
    };
    OPKILN_RETURN_IF_ERROR(CallOnce(rpc));
    return response;
  }

  absl::Status StopServer();
  const ClientOptions& options() const { return options_; }

 private:
  bool is_per_user() const { return options_.address.empty(); }
  // Returns the current connection, unless that is `broken`.
  absl::StatusOr<std::shared_ptr<const Connection>> Connect(absl::Time deadline,
                                                            const Connection* broken);

  // After a failure that a new connection may cure: the server's name may have another address by
  // now, and the token's file another token. If none can be made, the old one stays.
  std::shared_ptr<const Connection> Renew(std::shared_ptr<const Connection> connection,
                                          const absl::Status& failure, absl::Time deadline);

  const ClientOptions options_;
  std::atomic<bool> was_reached_ = false;
  absl::Mutex mutex_;
  std::shared_ptr<const Connection> connection_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_RETRYING_CONNECTION_H_
