#include "server/rpc/gate.h"

#include <grpc/grpc_security_constants.h>
#include <grpcpp/security/auth_context.h>

#include <algorithm>
#include <optional>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/auth/local_user.h"
#include "server/jobs/wire_error.h"
#include "server/telemetry/log.h"

namespace opkiln {
namespace {

constexpr size_t kMaxIdBytes = 64;
constexpr size_t kMaxSubjectBytes = 256;

std::optional<std::string_view> Header(const grpc::AuthMetadataProcessor::InputMetadata& headers,
                                       const char* name) {
  const auto found = headers.find(name);
  if (found == headers.end()) return std::nullopt;
  return std::string_view(found->second.data(), found->second.size());
}

// The front end gives local credentials to the Unix connections of its owner and of root.
bool HasLocalCredentials(const grpc::ServerContextBase& context) {
  const std::shared_ptr<const grpc::AuthContext> peer = context.auth_context();
  if (peer == nullptr) return false;
  const auto types = peer->FindPropertyValues(GRPC_TRANSPORT_SECURITY_TYPE_PROPERTY_NAME);
  return !types.empty() && types[0] == "local";
}

std::optional<std::string> CertificateName(const grpc::ServerContextBase& context) {
  const std::shared_ptr<const grpc::AuthContext> peer = context.auth_context();
  if (peer == nullptr || peer->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME).empty())
    return std::nullopt;
  const auto names = peer->FindPropertyValues(GRPC_X509_CN_PROPERTY_NAME);
  return names.empty() ? "" : std::string(names[0].data(), names[0].size());
}

}  // namespace

Gate::Gate(const AccessPolicy& policy, Metrics& metrics, int port)
    : policy_(policy),
      metrics_(metrics),
      port_(port),
      next_id_(uint64_t{std::random_device()()} << 32) {}

class Gate::HeaderCheck final : public grpc::AuthMetadataProcessor {
 public:
  explicit HeaderCheck(Gate& gate) : gate_(gate) {}

  bool IsBlocking() const override { return false; }

  grpc::Status Process(const InputMetadata& headers, grpc::AuthContext* /*peer*/,
                       OutputMetadata* /*consumed*/, OutputMetadata* /*response*/) override {
    // These handlers check the caller before they read.
    const std::string_view path = Header(headers, ":path").value_or("");
    if (path.starts_with("/opkiln.v1.Admin/") || path.starts_with("/grpc.health.v1.Health/"))
      return grpc::Status::OK;
    const absl::Status status =
        gate_.policy_.Authenticate({.authorization = Header(headers, "authorization")}).status();
    if (status.ok()) return grpc::Status::OK;
    const v1::Error error = gate_.RecordFailure({.request_id = gate_.RequestId(headers)}, status);
    return {grpc::StatusCode::UNAUTHENTICATED, error.message()};
  }

 private:
  Gate& gate_;
};

std::shared_ptr<grpc::AuthMetadataProcessor> Gate::NewHeaderCheck() {
  return policy_.needs_token() ? std::make_shared<HeaderCheck>(*this) : nullptr;
}

bool Gate::MayRead(const grpc::ServerContextBase& context) const {
  return !policy_.needs_token() ||
         policy_.Authenticate({.authorization = Header(context.client_metadata(), "authorization")})
             .ok();
}

std::string Gate::RequestId(const Headers& headers) {
  const std::string_view given = Header(headers, kIdHeader).value_or("").substr(0, kMaxIdBytes);
  if (!given.empty() && std::ranges::all_of(given, absl::ascii_isgraph)) return std::string(given);
  return absl::StrCat(absl::Hex(next_id_++, absl::kZeroPad16));
}

absl::Status Gate::Admit(const grpc::ServerContextBase& context, Role needed, Origin& origin) {
  const Headers& headers = context.client_metadata();
  origin.request_id = RequestId(headers);
  origin.client = context.peer();
  if (is_closed_) return absl::UnavailableError("the server is shutting down");
  CallerCredentials credentials = {.authorization = Header(headers, "authorization")};
  if (policy_.needs_credentials()) {
    credentials.certificate_name = CertificateName(context);
  } else if (needed == Role::kAdmin) {
    credentials.is_owner_or_root = IdentifyLocalUser(context, origin.user);
  }
  OPKILN_ASSIGN_OR_RETURN(const Principal principal, policy_.Authenticate(credentials));
  // All callers on a Unix socket have one address.
  if (const auto name = Header(headers, "opkiln-client"))
    origin.client = name->substr(0, kMaxIdBytes);
  if (!principal.name.empty()) {
    origin.user = principal.name;
    origin.client = absl::StrCat(principal.name, "@", origin.client);
  }
  return policy_.Authorize(principal, needed);
}

bool Gate::IdentifyLocalUser(const grpc::ServerContextBase& context, std::string& name) const {
  if (context.peer().starts_with("unix")) {
    const bool is_trusted = HasLocalCredentials(context);
    name = is_trusted ? absl::StrCat("uid ", geteuid(), geteuid() == 0 ? "" : " or root")
                      : "another user";
    return is_trusted;
  }
  const std::optional<uid_t> user = UserOfLoopbackPeer(context.peer(), port_);
  // If the caller has hung up, its port may be somebody else's by now.
  if (!user || context.IsCancelled()) return false;
  name = absl::StrCat("uid ", *user);
  return IsOwnerOrRoot(*user);
}

void Gate::Audit(const grpc::ServerContextBase& context, const Origin& origin,
                 std::string_view action, std::string_view subject, const absl::Status& status) {
  LogAlways("administrative action", {{"action", action},
                                      {"subject", subject.substr(0, kMaxSubjectBytes)},
                                      {"code", absl::StatusCodeToString(status.code())},
                                      {"user", origin.user},
                                      {"peer", context.peer()},
                                      {"client", origin.client},
                                      {"request_id", origin.request_id}});
}

v1::Error Gate::RecordFailure(const Origin& origin, const absl::Status& status) const {
  v1::Error error = ToWire(status);
  if (!absl::IsNotFound(status)) metrics_.CountError(status.code());  // That is an answer.
  Log(absl::IsInternal(status) ? absl::LogSeverity::kError : absl::LogSeverity::kInfo, "refused",
      {{"request_id", origin.request_id},
       {"client", origin.client},
       {"code", absl::StatusCodeToString(status.code())},
       {"error", error.message()}});
  return error;
}

}  // namespace opkiln
