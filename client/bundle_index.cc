#include "client/bundle_index.h"

#include "base/sha256.h"
#include "base/status_macros.h"
#include "bundle/bundle_file.h"

namespace opkiln::client {
namespace {

std::string NameOf(const v1::CompileRequest& request) {
  return Sha256Hex(SerializeDeterministically(StoredForm(request)));
}

}  // namespace

absl::StatusOr<BundleIndex> BundleIndex::Read(const std::string& path) {
  BundleIndex index;
  OPKILN_ASSIGN_OR_RETURN(index.bundle_, ReadBundle(path));
  for (int i = 0; i < index.bundle_.entries_size(); ++i) {
    const v1::Bundle::Entry& entry = index.bundle_.entries(i);
    if (entry.has_response()) index.positions_[NameOf(entry.request())] = i;
  }
  return index;
}

std::optional<v1::CompileResponse> BundleIndex::Find(const v1::CompileRequest& request) const {
  if (positions_.empty() || request.bypass_cache() || request.cache_only() ||
      request.priority() == v1::PRIORITY_WARM_UP)
    return std::nullopt;
  const auto found = positions_.find(NameOf(request));
  if (found == positions_.end()) return std::nullopt;
  v1::CompileResponse response = WholeResponse(bundle_, bundle_.entries(found->second));
  response.set_cache_hit(true);
  return response;
}

v1::CompileResponse WholeResponse(const v1::Bundle& bundle, const v1::Bundle::Entry& entry) {
  v1::CompileResponse response = entry.response();
  const auto artifact = bundle.artifacts().find(response.digest());
  if (artifact != bundle.artifacts().end()) response.set_artifact(artifact->second);
  return response;
}

}  // namespace opkiln::client
