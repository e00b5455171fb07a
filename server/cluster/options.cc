#include "server/cluster/options.h"

#include <cstdlib>
#include <regex>

#include "absl/strings/string_view.h"
#include "base/file.h"
#include "base/status_macros.h"

namespace opkiln::cluster {
namespace {

constexpr size_t kMinSecretBytes = 16;
constexpr size_t kMaxUrlBytes = 1024;

std::string Variable(const char* name) {
  return std::string(absl::NullSafeStringView(std::getenv(name)));
}

absl::StatusOr<std::string> SecretNamedBy(const char* variable) {
  if (Variable(variable).empty()) return "";
  OPKILN_ASSIGN_OR_RETURN(const Secret secret, ReadSecret(Variable(variable)));
  return secret.text;
}

}  // namespace

absl::StatusOr<QueueOptions> ResolveQueue(std::string_view url, std::string_view assembler) {
  static const std::regex kForm(
      R"((?:valkey|redis)(s?)://(?:([^:@/]*)(:.*)?@)?(?:\[([^\]]+)\]|([^:@/]+))(?::(\d{1,5}))?(?:/(\d*))?)",
      std::regex::icase);
  const std::string text(url.substr(0, kMaxUrlBytes));
  std::smatch parts;
  // The URL is not quoted, since it may hold a password.
  if (!std::regex_match(text, parts, kForm))
    return absl::InvalidArgumentError("--queue takes valkey[s]://[USER@]HOST[:PORT][/DATABASE]");
  if (parts[3].matched) {
    return absl::InvalidArgumentError(
        "anyone can read a command line; name the password's file in OPKILN_QUEUE_PASSWORD_FILE");
  }
  QueueOptions options = {.host = parts[4].str() + parts[5].str(),
                          .database = parts[7],
                          .user = parts[2],
                          .uses_tls = parts[1].length() > 0,
                          .tls_ca = Variable("OPKILN_QUEUE_TLS_CA"),
                          .tls_cert = Variable("OPKILN_QUEUE_TLS_CERT"),
                          .tls_key = Variable("OPKILN_QUEUE_TLS_KEY"),
                          .assembler = std::string(assembler)};
  if (parts[6].matched) options.port = std::stoi(parts[6]);
  OPKILN_ASSIGN_OR_RETURN(options.password, SecretNamedBy("OPKILN_QUEUE_PASSWORD_FILE"));
  OPKILN_RETURN_IF_ERROR(RefuseUtf16(Variable("OPKILN_QUEUE_PASSWORD_FILE"), options.password));
  OPKILN_ASSIGN_OR_RETURN(options.secret, SecretNamedBy("OPKILN_QUEUE_SECRET_FILE"));
  if (options.secret.size() >= kMinSecretBytes) return options;
  return absl::InvalidArgumentError(
      "--queue needs OPKILN_QUEUE_SECRET_FILE to name a file of at least 16 characters, the same "
      "for all servers and workers; `openssl rand -hex 32` makes one");
}

}  // namespace opkiln::cluster
