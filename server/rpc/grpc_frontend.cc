#include "server/rpc/grpc_frontend.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <functional>
#include <string>
#include <utility>

#include "absl/strings/str_replace.h"
#include "base/status_macros.h"
#include "compiler/graph/limits.h"
#include "server/auth/local_user.h"
#include "server/rpc/health_service.h"
#include "server/rpc/unix_listener.h"

namespace opkiln {
namespace {

// Above the request limit, so that most requests past it get our message and not gRPC's.
constexpr int kTransportLimitBytes = 2 * kMaxRequestBytes;
// Half of what opkiln's clients leave between pings. gRPC's default would hang up on them.
constexpr int kMinPingIntervalMs = 10'000;
constexpr int kMinUnixPingIntervalMs = 1000;
constexpr int kKeepaliveMs = 60'000;

class Frontend final : public GrpcFrontend {
 public:
  Frontend(Address address, Gate& gate, Services services)
      : address_(std::move(address)), gate_(gate), services_(std::move(services)), health_(gate) {}

  absl::Status Listen(const TlsFiles& tls) {
    OPKILN_ASSIGN_OR_RETURN(const auto credentials, ServerCredentialsFor(tls));
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    const auto owners_credentials =
        tls.certificate.empty() ? grpc::experimental::LocalServerCredentials(UDS) : credentials;
    if (const auto check = gate_.NewHeaderCheck()) {
      credentials->SetAuthMetadataProcessor(check);
      owners_credentials->SetAuthMetadataProcessor(check);
    }
    grpc::ServerBuilder builder;
    builder.RegisterCallbackGenericService(&health_);
    if (address_.is_unix()) {
      // Nothing in a call says who opened its socket, but its credentials show which listener it
      // came through. Local ones differ from none only in that.
      builder.experimental().AddPassiveListener(owners_credentials, for_owner_);
      builder.experimental().AddPassiveListener(credentials, for_others_);
    } else {
      // gRPC percent-decodes the address, and an IPv6 zone has a percent sign of its own.
      builder.AddListeningPort(absl::StrReplaceAll(address_.ToString(), {{"%", "%25"}}),
                               credentials, &address_.port);
    }
    // Otherwise a second server on the same port would silently take half of the connections.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.SetMaxReceiveMessageSize(kTransportLimitBytes);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                               address_.is_unix() ? kMinUnixPingIntervalMs : kMinPingIntervalMs);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
    for (const auto& service : services_) builder.RegisterService(service.get());
    const std::string wanted = address_.ToString();
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return absl::UnavailableError("cannot listen on " + wanted);
    if (!address_.is_unix()) return absl::OkStatus();
    OPKILN_ASSIGN_OR_RETURN(
        unix_listener_,
        UnixListener::Start(address_.socket_path, std::bind_front(&Frontend::Adopt, this)));
    return absl::OkStatus();
  }

  const Address& address() const override { return address_; }

  bool HasLostSocket() const override {
    return unix_listener_ != nullptr && !unix_listener_->HasItsFile();
  }

  void SetReady(bool is_ready) override { health_.SetReady(is_ready); }

  void MarkNotServing() override { health_.Close(); }

  void Drain(absl::Time deadline) override {
    unix_listener_.reset();
    server_->Shutdown(absl::ToChronoTime(deadline));
  }

 private:
  void Adopt(FileDescriptor connection, uid_t user) {
    const auto& listener = IsOwnerOrRoot(user) ? for_owner_ : for_others_;
    listener->AcceptConnectedFd(connection.release()).IgnoreError();
  }

  Address address_;
  Gate& gate_;
  const Services services_;
  HealthService health_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<grpc::experimental::PassiveListener> for_owner_;  // And for root.
  std::unique_ptr<grpc::experimental::PassiveListener> for_others_;
  std::unique_ptr<UnixListener> unix_listener_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcFrontend>> GrpcFrontend::Start(const Address& address,
                                                                  const TlsFiles& tls, Gate& gate,
                                                                  Services services) {
  auto frontend = std::make_unique<Frontend>(address, gate, std::move(services));
  OPKILN_RETURN_IF_ERROR(frontend->Listen(tls));
  return frontend;
}

}  // namespace opkiln
