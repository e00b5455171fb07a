#ifndef OPKILN_CLIENT_CONNECTION_H_
#define OPKILN_CLIENT_CONNECTION_H_

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "opkiln/v1/service.grpc.pb.h"

namespace opkiln::client {

// A gRPC channel to one server. It connects on first use. Thread-safe.
class Connection {
 public:
  using Stub = v1::Compiler::Stub;
  using Rpc = absl::FunctionRef<grpc::Status(Stub&, grpc::ClientContext&)>;

  // Messages call the server `name`. `address_owner` is whatever has to live for `address` to work.
  Connection(const std::string& address, std::string name,
             std::shared_ptr<const void> address_owner = nullptr);

  // UNAVAILABLE at once if nothing listens.
  absl::Status Call(absl::Time deadline, Rpc rpc) const;

  absl::StatusOr<v1::GetStatusResponse> GetStatus(absl::Time deadline) const;

  // Asks a per-user server to leave, and does not wait for that.
  absl::Status Shutdown(const std::string& fingerprint, absl::Time deadline) const;

 private:
  std::string name_;
  std::shared_ptr<const void> address_owner_;
  std::unique_ptr<Stub> stub_;
};

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_CONNECTION_H_
