// Who may do what. docs/security.md gives the rules.

#ifndef OPKILN_SERVER_AUTH_ACCESS_H_
#define OPKILN_SERVER_AUTH_ACCESS_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"

namespace opkiln {

enum class Role : uint8_t { kCompile, kAdmin };  // Each includes those before it.

// What a call presents to prove who made it.
struct CallerCredentials {
  bool is_owner_or_root = false;                  // A local user, as the kernel reports it.
  std::optional<std::string_view> authorization;  // The header's value.
  std::optional<std::string> certificate_name;    // If the caller's certificate was verified.
};

struct Principal {
  std::string name;  // Empty for a caller without credentials.
  Role role = Role::kCompile;
};

// Thread-safe, except for `AcceptCertificates`. No error quotes a token.
class AccessPolicy {
 public:
  // From here on, a caller needs credentials. Each line is "ROLE NAME TOKEN". These tokens replace
  // any earlier ones, unless the file is refused.
  absl::Status AcceptTokens(std::string_view file);
  // Also makes credentials required. Every verified certificate may compile.
  void AcceptCertificates(std::vector<std::string> admin_names) {
    admins_ = std::move(admin_names);
  }

  bool needs_credentials() const { return has_tokens_ || admins_.has_value(); }
  // Whether TLS lets in callers who have no credentials at all.
  bool needs_token() const { return has_tokens_ && !admins_.has_value(); }

  std::vector<std::string> TokenNames() const;

  // UNAUTHENTICATED if credentials are needed, and missing or wrong.
  absl::StatusOr<Principal> Authenticate(const CallerCredentials& credentials) const;
  // PERMISSION_DENIED unless the principal has that role.
  absl::Status Authorize(const Principal& principal, Role needed) const;

 private:
  // Keyed by hash, so that the timing of a look-up reveals no token.
  using Tokens = absl::flat_hash_map<std::string, Principal>;

  mutable absl::Mutex mutex_;
  Tokens by_token_hash_ ABSL_GUARDED_BY(mutex_);
  std::atomic<bool> has_tokens_ = false;
  std::optional<std::vector<std::string>> admins_;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_AUTH_ACCESS_H_
