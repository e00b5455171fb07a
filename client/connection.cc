#include "client/connection.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace opkiln::client {

Connection::Connection(const std::string& address, std::string name,
                       std::shared_ptr<const void> address_owner)
    : name_(std::move(name)), address_owner_(std::move(address_owner)) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // Or a new channel would inherit the back-off of one that had found no server there.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  stub_ = v1::Compiler::NewStub(
      grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
}

absl::Status Connection::Call(absl::Time deadline, Rpc rpc) const {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(deadline));
  const grpc::Status status = rpc(*stub_, context);
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  if (code == absl::StatusCode::kUnavailable || code == absl::StatusCode::kDeadlineExceeded) {
    return {code, absl::StrCat("no result from ", name_, ": ", status.error_message())};
  }
  return {code, status.error_message()};
}

absl::StatusOr<v1::GetStatusResponse> Connection::GetStatus(absl::Time deadline) const {
  v1::GetStatusResponse response;
  OPKILN_RETURN_IF_ERROR(Call(deadline, [&](Stub& stub, grpc::ClientContext& context) {
    return stub.GetStatus(&context, {}, &response);
  }));
  return response;
}

absl::Status Connection::Shutdown(const std::string& fingerprint, absl::Time deadline) const {
  v1::ShutdownRequest request;
  request.set_fingerprint(fingerprint);
  v1::ShutdownResponse response;
  return Call(deadline, [&](Stub& stub, grpc::ClientContext& context) {
    return stub.Shutdown(&context, request, &response);
  });
}

}  // namespace opkiln::client
