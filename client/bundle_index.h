#ifndef OPKILN_CLIENT_BUNDLE_INDEX_H_
#define OPKILN_CLIENT_BUNDLE_INDEX_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "bundle/request_outline.h"
#include "opkiln/v1/bundle.pb.h"

namespace opkiln::client {

// A bundle, in which kernels are found by their requests. Thread-safe.
class BundleIndex {
 public:
  static absl::StatusOr<std::unique_ptr<const BundleIndex>> Open(const std::string& path);
  BundleIndex(std::string path, v1::Bundle bundle);

  const v1::Bundle& bundle() const { return bundle_; }

  // With its artifact. For a target with bf16, the base target's kernel counts as its own.
  std::optional<v1::CompileResponse> Find(const v1::CompileRequest& request) const;
  // Names the bundle, and says how its nearest entry differs from a request that it lacks.
  std::string ExplainMiss(const v1::CompileRequest& request) const;

 private:
  const std::string path_;
  const v1::Bundle bundle_;
  absl::flat_hash_map<std::string, int> positions_;  // By the hash of the request.
  mutable std::once_flag has_outlines_;
  mutable std::vector<RequestOutline> outlines_;  // Of each entry.
};

// The same request for abi::LowerTargetOf its target.
std::optional<v1::CompileRequest> ForLowerTarget(const v1::CompileRequest& request);

// With its artifact, if the bundle has that.
v1::CompileResponse ResponseWithArtifact(const v1::Bundle& bundle, const v1::Bundle::Entry& entry);

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_BUNDLE_INDEX_H_
