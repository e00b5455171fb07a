#include "server/cache_key.h"

#include "absl/strings/str_cat.h"
#include "base/sha256.h"

namespace opkiln {
namespace {

// With its length in front, no value can pass for the start of another field.
std::string Field(std::string_view name, std::string_view value) {
  return absl::StrCat(name, " ", value.size(), "\n", value, "\n");
}

}  // namespace

std::string CacheKey(const KeyParts& parts) {
  return Sha256Hex(absl::StrCat("opkiln-key 1\n", Field("fingerprint", parts.fingerprint),
                                Field("target", parts.target), Field("graph", parts.graph),
                                parts.tile.empty() ? "" : Field("tile", parts.tile)));
}

}  // namespace opkiln
