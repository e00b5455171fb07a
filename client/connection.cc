#include "client/connection.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "base/system_roots.h"
#include "client/address.h"

namespace opkiln::client {
namespace {

constexpr size_t kMaxPemBytes = size_t{4} << 20;

// Five tries over about four seconds, each at the next address.
constexpr std::string_view kPolicies = R"("loadBalancingConfig": [{"round_robin": {}}],
  "methodConfig": [{"name": [{"service": "opkiln.v1.Compiler"}],
  "retryPolicy": {"maxAttempts": 5, "initialBackoff": "0.2s", "maxBackoff": "2s",
                  "backoffMultiplier": 2.5, "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED"]}}])";
// Only with several servers: a single one that is shutting down must still count as reached.
constexpr std::string_view kHealthChecks = R"(, "healthCheckConfig": {"serviceName": "live"})";

// gRPC has no constant for it. Without it, a ping may go unanswered for a minute.
constexpr const char* kPingTimeoutArgument = "grpc.http2.ping_timeout_ms";

grpc::ChannelArguments CommonArguments(int ping_interval_ms) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // Or a new channel would inherit the back-off of one that had found no server there.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Pings find a server that has stopped, or a connection that has died silently.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, ping_interval_ms);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 5000);
  arguments.SetInt(kPingTimeoutArgument, 5000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return arguments;
}

grpc::ChannelArguments SharedServerArguments(std::string_view target, bool balances) {
  grpc::ChannelArguments arguments = CommonArguments(/*ping_interval_ms=*/20'000);
  const bool has_several = IsList(target) || target.starts_with("dns:");
  if (balances)
    arguments.SetServiceConfigJSON(
        absl::StrCat("{", kPolicies, has_several ? kHealthChecks : "", "}"));
  if (IsList(target))
    arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY,
                        std::string(target.substr(0, target.find(','))));
  arguments.SetInt(GRPC_ARG_PER_RPC_RETRY_BUFFER_SIZE, 2 * kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 200);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, ProxyFor(target).empty() ? 0 : 1);
  return arguments;
}

absl::StatusOr<std::string> ReadPem(const std::string& path) {
  if (path.empty()) return "";
  OPKILN_ASSIGN_OR_RETURN(std::string text, ReadFile(path, kMaxPemBytes));
  if (text.find("-----BEGIN ") != std::string::npos) return text;
  return absl::FailedPreconditionError(path + " is not a PEM file");
}

absl::StatusOr<std::string> ReadRoots(const Credentials& credentials) {
  if (!credentials.tls_ca.empty()) return ReadPem(credentials.tls_ca);
  if (std::getenv("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH") != nullptr) return "";  // gRPC reads that.
  OPKILN_ASSIGN_OR_RETURN(const std::string path, SystemRootsPath());
  return ReadPem(path);
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> TlsFrom(const Credentials& credentials) {
  if (credentials.tls_cert.empty() != credentials.tls_key.empty())
    return absl::FailedPreconditionError("a TLS certificate and its key go together");
  grpc::SslCredentialsOptions pem;
  OPKILN_ASSIGN_OR_RETURN(pem.pem_root_certs, ReadRoots(credentials));
  OPKILN_ASSIGN_OR_RETURN(pem.pem_cert_chain, ReadPem(credentials.tls_cert));
  OPKILN_ASSIGN_OR_RETURN(pem.pem_private_key, ReadPem(credentials.tls_key));
  return grpc::SslCredentials(pem);
}

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  OPKILN_ASSIGN_OR_RETURN(const Secret token, ReadSecret(path));
  if (const absl::Status encoding = RefuseUtf16(path, token.text); !encoding.ok())
    return absl::FailedPreconditionError(encoding.message());
  if (token.text.empty() || token.is_truncated ||
      !std::ranges::all_of(token.text, absl::ascii_isgraph))
    return absl::FailedPreconditionError(path + " must hold one token and nothing else");
  return token.text;
}

std::atomic<pid_t> calling_process = 0;

// The server schedules fairly between clients, and tells them apart by this name.
std::string ProcessName() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  std::string name =
      absl::StrCat(calling_process == 0 ? getpid() : calling_process.load(), ".", host.data());
  std::erase_if(name, std::not_fn(absl::ascii_isgraph));
  return name;
}

}  // namespace

void CallOnBehalfOf(pid_t process) { calling_process = process; }

Connection::Connection(const std::shared_ptr<grpc::Channel>& channel, std::string name)
    : name_(std::move(name)),
      channel_(channel),
      stubs_(new Stubs{v1::Compiler::Stub(channel), v1::Admin::Stub(channel)}) {}

bool HasTokenInPipe(const Credentials& credentials) {
  std::error_code ignored;
  return std::filesystem::is_fifo(credentials.token_file, ignored);
}

absl::StatusOr<Connection> Connection::ToShared(const std::string& address,
                                                const Credentials& credentials) {
  return To(address, credentials, /*balances=*/true);
}

absl::StatusOr<Connection> Connection::ToFirstOf(const std::string& address,
                                                 const Credentials& credentials) {
  return To(address, credentials, /*balances=*/false);
}

absl::StatusOr<Connection> Connection::To(const std::string& address,
                                          const Credentials& credentials, bool balances) {
  std::string_view target = address;
  const bool uses_tls = absl::ConsumePrefix(&target, "tls://") || !credentials.tls_ca.empty() ||
                        !credentials.tls_cert.empty() || !credentials.tls_key.empty();
  OPKILN_ASSIGN_OR_RETURN(const auto transport,
                          uses_tls ? TlsFrom(credentials) : grpc::InsecureChannelCredentials());
  OPKILN_ASSIGN_OR_RETURN(const std::string resolved, TargetOf(target));
  Connection connection(
      grpc::CreateCustomChannel(resolved, transport, SharedServerArguments(target, balances)),
      "the server at " + address);
  if (const std::string proxy = ProxyFor(target); !proxy.empty())
    absl::StrAppend(&connection.name_, " (through the proxy ", proxy,
                    ", unless $no_proxy lists it)");
  if (credentials.token_file.empty()) return connection;
  if (!uses_tls && !IsOnThisMachine(target)) {
    return absl::FailedPreconditionError(
        absl::StrCat("a token is sent to another machine only over TLS; use tls://", address,
                     " or OPKILN_TLS_CA"));
  }
  OPKILN_ASSIGN_OR_RETURN(const std::string token, ReadToken(credentials.token_file));
  connection.authorization_ = "Bearer " + token;
  return connection;
}

Connection Connection::ToPerUser(const std::string& address, std::string name,
                                 std::shared_ptr<const void> address_owner) {
  Connection connection(grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(),
                                                  CommonArguments(/*ping_interval_ms=*/2000)),
                        std::move(name));
  connection.address_owner_ = std::move(address_owner);
  return connection;
}

bool Connection::TryConnect(absl::Time deadline) const {
  while (true) {
    const grpc_connectivity_state state = channel_->GetState(/*try_to_connect=*/true);
    if (state != GRPC_CHANNEL_IDLE && state != GRPC_CHANNEL_CONNECTING)
      return state == GRPC_CHANNEL_READY;
    if (!channel_->WaitForStateChange(state, absl::ToChronoTime(deadline))) return false;
  }
}

absl::Status Connection::Call(absl::Time deadline, Rpc rpc) const {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(deadline));
  context.AddMetadata("opkiln-client", ProcessName());
  if (!authorization_.empty()) context.AddMetadata("authorization", authorization_);
  const grpc::Status status = rpc(*stubs_, context);
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  if (code == absl::StatusCode::kUnavailable || code == absl::StatusCode::kDeadlineExceeded) {
    return {code, absl::StrCat("no result from ", name_, ": ", status.error_message())};
  }
  return {code, status.error_message()};
}

absl::StatusOr<v1::GetStatusResponse> Connection::GetStatus(absl::Time deadline) const {
  v1::GetStatusResponse response;
  OPKILN_RETURN_IF_ERROR(Call(deadline, [&](Stubs& stubs, grpc::ClientContext& context) {
    return stubs.compiler.GetStatus(&context, {}, &response);
  }));
  return response;
}

absl::Status Connection::Shutdown(const std::string& fingerprint, absl::Time deadline) const {
  v1::ShutdownRequest request;
  request.set_fingerprint(fingerprint);
  v1::ShutdownResponse response;
  return Call(deadline, [&](Stubs& stubs, grpc::ClientContext& context) {
    return stubs.compiler.Shutdown(&context, request, &response);
  });
}

}  // namespace opkiln::client
