// Authorises each gRPC call, gives it an id, and logs its failure.

#ifndef OPKILN_SERVER_RPC_GATE_H_
#define OPKILN_SERVER_RPC_GATE_H_

#include <grpcpp/security/auth_metadata_processor.h>
#include <grpcpp/server_context.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "opkiln/v1/service.pb.h"
#include "server/auth/access.h"
#include "server/jobs/origin.h"
#include "server/telemetry/metrics.h"

namespace opkiln {

// Thread-safe. What it is given must outlive it.
class Gate {
 public:
  // `port` is the one that the server listens on, if any.
  Gate(const AccessPolicy& policy, Metrics& metrics, int port);
  // For a port that was left to the system to choose.
  void set_port(int port) { port_ = port; }

  // Fills in `origin` whether it admits the call or not.
  absl::Status Admit(const grpc::ServerContextBase& context, Role needed, Origin& origin);

  // Refuses a call without a valid token from its headers alone, since gRPC reads a call's whole
  // message before its handler runs. Null if the server needs no token.
  std::shared_ptr<grpc::AuthMetadataProcessor> NewHeaderCheck();
  // False for a call that has no valid token though it needs one. Its message must not be read.
  bool MayRead(const grpc::ServerContextBase& context) const;

  // Admits nobody from now on.
  void Close() { is_closed_ = true; }

  // Counts and logs a failure, and tells the caller the id under which it is in the log.
  template <typename Context>
  grpc::Status FinishCall(Context& context, const Origin& origin,
                          const absl::Status& status) const {
    if (status.ok()) return grpc::Status::OK;
    context.AddTrailingMetadata(kIdHeader, origin.request_id);
    const v1::Error error = RecordFailure(origin, status);
    return {static_cast<grpc::StatusCode>(error.code()), error.message()};
  }
  v1::Error RecordFailure(const Origin& origin, const absl::Status& status) const;

  // Logs a call that needs an administrator, however it ended and whatever the log's level.
  static void Audit(const grpc::ServerContextBase& context, const Origin& origin,
                    std::string_view action, std::string_view subject, const absl::Status& status);

 private:
  class HeaderCheck;

  using Headers = grpc::AuthMetadataProcessor::InputMetadata;

  static constexpr const char* kIdHeader = "x-request-id";

  std::string RequestId(const Headers& headers);
  // Whether the caller is the server's own user or root. Sets `name` if it is on this machine.
  bool IdentifyLocalUser(const grpc::ServerContextBase& context, std::string& name) const;

  const AccessPolicy& policy_;
  Metrics& metrics_;
  std::atomic<int> port_;
  std::atomic<uint64_t> next_id_;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_RPC_GATE_H_
