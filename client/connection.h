#ifndef OPKILN_CLIENT_CONNECTION_H_
#define OPKILN_CLIENT_CONNECTION_H_

#include <sys/types.h>

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/client.h"
#include "opkiln/v1/admin.grpc.pb.h"
#include "opkiln/v1/service.grpc.pb.h"

namespace opkiln::client {

// From now on, servers are told that calls come from that process, and not from this one.
void CallOnBehalfOf(pid_t process);

// A token in a pipe can be read only once, so only one connection can be made with it. A second
// try could block.
bool HasTokenInPipe(const Credentials& credentials);

// A gRPC channel to one server. It connects on first use. Thread-safe.
class Connection {
 public:
  struct Stubs {
    v1::Compiler::Stub compiler;
    v1::Admin::Stub admin;
  };
  using Rpc = absl::FunctionRef<grpc::Status(Stubs&, grpc::ClientContext&)>;

  // If nothing listens, its calls give UNAVAILABLE after some seconds of retries.
  static absl::StatusOr<Connection> ToShared(const std::string& address,
                                             const Credentials& credentials);
  // Keeps to the first of the addresses that it reaches, and does not retry.
  static absl::StatusOr<Connection> ToFirstOf(const std::string& address,
                                              const Credentials& credentials);
  // Its calls give UNAVAILABLE without retries. Errors call the server `name`. `address_owner` is
  // kept alive, since `address` is valid only as long as it is.
  static Connection ToPerUser(const std::string& address, std::string name,
                              std::shared_ptr<const void> address_owner);

  // Whether one try to connect succeeds.
  bool TryConnect(absl::Time deadline) const;

  absl::Status Call(absl::Time deadline, Rpc rpc) const;

  absl::StatusOr<v1::GetStatusResponse> GetStatus(absl::Time deadline) const;

  // Asks a per-user server to exit, and does not wait for that.
  absl::Status Shutdown(const std::string& fingerprint, absl::Time deadline) const;

 private:
  static absl::StatusOr<Connection> To(const std::string& address, const Credentials& credentials,
                                       bool balances);
  Connection(const std::shared_ptr<grpc::Channel>& channel, std::string name);

  std::string name_;
  std::string authorization_;
  std::shared_ptr<const void> address_owner_;
  std::shared_ptr<grpc::Channel> channel_;
  std::unique_ptr<Stubs> stubs_;
};

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_CONNECTION_H_
