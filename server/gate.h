// What every gRPC call passes on its way in and out.

#ifndef OPKILN_SERVER_GATE_H_
#define OPKILN_SERVER_GATE_H_

#include <grpcpp/server_context.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "opkiln/v1/service.pb.h"
#include "server/access.h"
#include "server/metrics.h"
#include "server/origin.h"

namespace opkiln {

// Thread-safe. What it is given must outlive it.
class Gate {
 public:
  Gate(const AccessPolicy& policy, Metrics& metrics);

  // Fills in `origin` whether it admits the call or not.
  absl::Status Admit(const grpc::ServerContextBase& context, Right needed, Origin& origin);

  // Admits nobody from now on.
  void Close() { is_closed_ = true; }

  // Counts and logs a failure, and tells the caller the id under which it is in the log.
  template <typename Context>
  grpc::Status Conclude(Context& context, const Origin& origin, const absl::Status& status) const {
    if (status.ok()) return grpc::Status::OK;
    context.AddTrailingMetadata(kIdHeader, origin.request_id);
    const v1::Error error = NoteFailure(origin, status);
    return {static_cast<grpc::StatusCode>(error.code()), error.message()};
  }
  v1::Error NoteFailure(const Origin& origin, const absl::Status& status) const;

 private:
  static constexpr const char* kIdHeader = "x-request-id";

  const AccessPolicy& policy_;
  Metrics& metrics_;
  std::atomic<uint64_t> next_id_;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_GATE_H_
