#include "server/jobs/cache_key.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/sha256.h"

namespace opkiln {
namespace {

// With its length in front, no value can pass for the start of another field.
std::string Field(std::string_view name, std::string_view value) {
  return absl::StrCat(name, " ", value.size(), "\n", value, "\n");
}

std::string OptionalField(std::string_view name, std::string_view value) {
  return value.empty() ? "" : Field(name, value);
}

}  // namespace

std::string CacheKey(const KeyParts& parts) {
  return Sha256Hex(absl::StrCat("opkiln-key 1\n", Field("fingerprint", parts.fingerprint),
                                Field("target", parts.target), Field("graph", parts.graph),
                                OptionalField("tile", parts.tile),
                                OptionalField("assembler", parts.assembler)));
}

std::string KeyOf(const v1::Job& job, std::string_view fingerprint) {
  return CacheKey({.fingerprint = fingerprint,
                   .target = job.target().name(),
                   .graph = job.graph(),
                   .tile = absl::StrJoin(job.target().tile(), " "),
                   .assembler = job.target().assembler()});
}

}  // namespace opkiln
