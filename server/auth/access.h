// Who may do what. docs/security.md gives the rules.

#ifndef OPKILN_SERVER_AUTH_ACCESS_H_
#define OPKILN_SERVER_AUTH_ACCESS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"

namespace opkiln {

enum class Right : uint8_t { kCompile, kAdmin };  // Each includes those before it.

// What a call shows of its caller.
struct Evidence {
  bool is_owner_or_root = false;                  // On this machine, as its kernel vouches.
  std::optional<std::string_view> authorization;  // The header's value.
  std::optional<std::string> certificate_name;    // If the caller's certificate was verified.
};

struct Principal {
  std::string name;  // Empty for a caller without credentials.
  Right right = Right::kCompile;
};

// Thread-safe once it is set up. No error quotes a token.
class AccessPolicy {
 public:
  // From here on, a caller needs credentials. Each line is "RIGHT NAME TOKEN".
  absl::Status AcceptTokens(std::string_view file);
  // Likewise. Every verified certificate may compile.
  void AcceptCertificates(std::vector<std::string> admin_names) {
    admins_ = std::move(admin_names);
  }

  bool needs_credentials() const { return !by_token_hash_.empty() || admins_.has_value(); }

  // UNAUTHENTICATED if credentials are needed, and missing or wrong.
  absl::StatusOr<Principal> Identify(const Evidence& evidence) const;
  // PERMISSION_DENIED unless the principal has that right.
  absl::Status Permit(const Principal& principal, Right needed) const;

 private:
  // By hash, so that the time of a look-up says nothing of any token.
  absl::flat_hash_map<std::string, Principal> by_token_hash_;
  std::optional<std::vector<std::string>> admins_;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_AUTH_ACCESS_H_
