#include "server/gate.h"

#include <grpc/grpc_security_constants.h>
#include <grpcpp/security/auth_context.h>

#include <algorithm>
#include <optional>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/log.h"
#include "server/wire_error.h"

namespace opkiln {
namespace {

constexpr size_t kMaxIdBytes = 64;

std::optional<std::string_view> Header(const grpc::ServerContextBase& context, const char* name) {
  const auto found = context.client_metadata().find(name);
  if (found == context.client_metadata().end()) return std::nullopt;
  return std::string_view(found->second.data(), found->second.size());
}

bool IsLocal(std::string_view peer) {
  return peer.starts_with("unix:") || peer.starts_with("ipv4:127.") ||
         peer.starts_with("ipv6:%5B::1%5D:");
}

std::optional<std::string> CertificateName(const grpc::ServerContextBase& context) {
  const std::shared_ptr<const grpc::AuthContext> peer = context.auth_context();
  if (peer == nullptr || peer->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME).empty())
    return std::nullopt;
  const auto names = peer->FindPropertyValues(GRPC_X509_CN_PROPERTY_NAME);
  return names.empty() ? "" : std::string(names[0].data(), names[0].size());
}

}  // namespace

Gate::Gate(const AccessPolicy& policy, Metrics& metrics)
    : policy_(policy), metrics_(metrics), next_id_(uint64_t{std::random_device()()} << 32) {}

absl::Status Gate::Admit(const grpc::ServerContextBase& context, Right needed, Origin& origin) {
  origin.request_id = Header(context, kIdHeader).value_or("").substr(0, kMaxIdBytes);
  if (origin.request_id.empty() || !std::ranges::all_of(origin.request_id, absl::ascii_isgraph))
    origin.request_id = absl::StrCat(absl::Hex(next_id_++, absl::kZeroPad16));
  origin.client = context.peer();
  if (is_closed_) return absl::UnavailableError("the server is shutting down");
  Evidence evidence = {.is_local = IsLocal(origin.client),
                       .authorization = Header(context, "authorization")};
  if (policy_.needs_credentials()) evidence.certificate_name = CertificateName(context);
  OPKILN_ASSIGN_OR_RETURN(const Principal principal, policy_.Admit(evidence, needed));
  // All callers on a Unix socket have one address.
  if (const auto name = Header(context, "opkiln-client"))
    origin.client = name->substr(0, kMaxIdBytes);
  if (!principal.name.empty()) origin.client = absl::StrCat(principal.name, "@", origin.client);
  return absl::OkStatus();
}

v1::Error Gate::NoteFailure(const Origin& origin, const absl::Status& status) const {
  v1::Error error = ToWire(status);
  metrics_.CountError(status.code());
  Log(absl::IsInternal(status) ? absl::LogSeverity::kError : absl::LogSeverity::kInfo, "refused",
      {{"request_id", origin.request_id},
       {"client", origin.client},
       {"code", absl::StatusCodeToString(status.code())},
       {"error", error.message()}});
  return error;
}

}  // namespace opkiln
