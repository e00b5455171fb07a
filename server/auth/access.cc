#include "server/auth/access.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/sha256.h"

namespace opkiln {
namespace {

constexpr size_t kMinTokenBytes = 16;
constexpr std::string_view kScheme = "bearer ";

}  // namespace

absl::Status AccessPolicy::AcceptTokens(std::string_view file) {
  Tokens tokens;
  int number = 0;
  for (const std::string_view line :
       absl::StrSplit(absl::StripPrefix(file, "\xEF\xBB\xBF"), '\n')) {
    const auto refuse = [number = ++number](std::string_view rule) {
      return absl::InvalidArgumentError(absl::StrCat("line ", number, ": ", rule));
    };
    const std::vector<std::string_view> words =
        absl::StrSplit(line, absl::ByAsciiWhitespace(), absl::SkipEmpty());
    if (words.empty() || words[0].starts_with('#')) continue;
    const bool is_admin = absl::EqualsIgnoreCase(words[0], "admin");
    if (words.size() != 3 || (!is_admin && !absl::EqualsIgnoreCase(words[0], "compile")))
      return refuse("expected `compile NAME TOKEN` or `admin NAME TOKEN`");
    if (words[2].size() < kMinTokenBytes || !std::ranges::all_of(words[2], absl::ascii_isgraph))
      return refuse(absl::StrCat("a token has at least ", kMinTokenBytes, " characters of ASCII"));
    const Principal principal = {std::string(words[1]), is_admin ? Role::kAdmin : Role::kCompile};
    if (!tokens.emplace(Sha256Hex(words[2]), principal).second)
      return refuse("an earlier line has the same token");
  }
  if (tokens.empty()) return absl::InvalidArgumentError("it holds no token");
  const absl::MutexLock lock(mutex_);
  by_token_hash_ = std::move(tokens);
  has_tokens_ = true;
  return absl::OkStatus();
}

std::vector<std::string> AccessPolicy::TokenNames() const {
  std::vector<std::string> names;
  const absl::ReaderMutexLock lock(mutex_);
  for (const auto& [hash, principal] : by_token_hash_) names.push_back(principal.name);
  return names;
}

absl::Status AccessPolicy::Authorize(const Principal& principal, Role needed) const {
  if (principal.role >= needed) return absl::OkStatus();
  return absl::PermissionDeniedError(
      needs_credentials() ? "this needs an administrator's token or certificate"
                          : "this needs an administrator, which on a server without credentials is "
                            "the user who runs it, or root, on its machine");
}

absl::StatusOr<Principal> AccessPolicy::Authenticate(const CallerCredentials& credentials) const {
  if (!needs_credentials())
    return Principal{.role = credentials.is_owner_or_root ? Role::kAdmin : Role::kCompile};
  if (credentials.authorization && has_tokens_) {
    if (absl::StartsWithIgnoreCase(*credentials.authorization, kScheme)) {
      const std::string hash = Sha256Hex(credentials.authorization->substr(kScheme.size()));
      const absl::ReaderMutexLock lock(mutex_);
      const auto found = by_token_hash_.find(hash);
      if (found != by_token_hash_.end()) return found->second;
    }
    return absl::UnauthenticatedError("the server does not know this token");
  }
  if (credentials.certificate_name && admins_) {
    const bool is_admin = std::ranges::count(*admins_, *credentials.certificate_name) > 0;
    return Principal{*credentials.certificate_name, is_admin ? Role::kAdmin : Role::kCompile};
  }
  return absl::UnauthenticatedError("the server needs a token; name its file in OPKILN_TOKEN_FILE");
}

}  // namespace opkiln
