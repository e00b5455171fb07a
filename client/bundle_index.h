#ifndef OPKILN_CLIENT_BUNDLE_INDEX_H_
#define OPKILN_CLIENT_BUNDLE_INDEX_H_

#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "opkiln/v1/bundle.pb.h"

namespace opkiln::client {

// Answers requests from a bundle, by their very bytes and their target.
class BundleIndex {
 public:
  static absl::StatusOr<BundleIndex> Read(const std::string& path);

  // Nothing for a request that asks about or warms a server's cache, or bypasses caches.
  std::optional<v1::CompileResponse> Find(const v1::CompileRequest& request) const;

 private:
  v1::Bundle bundle_;
  absl::flat_hash_map<std::string, int> positions_;
};

// With its artifact, if the bundle has that.
v1::CompileResponse WholeResponse(const v1::Bundle& bundle, const v1::Bundle::Entry& entry);

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_BUNDLE_INDEX_H_
