// The kernels that need no server: those of a bundle and of the node-local cache.

#ifndef OPKILN_CLIENT_LOCAL_KERNELS_H_
#define OPKILN_CLIENT_LOCAL_KERNELS_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "client/local_cache.h"
#include "opkiln/v1/bundle.pb.h"

namespace opkiln::client {

// Thread-safe.
class LocalKernels {
 public:
  struct Lookup {
    std::optional<absl::StatusOr<CompiledKernel>> answer;  // If there is one, no server is asked.
    std::optional<CompiledKernel> stale;
  };

  // Only the first call opens them.
  LocalKernels& Open(const ClientOptions& options);
  absl::Status status() const { return bundle_.ok() ? cache_.status() : bundle_.status(); }
  absl::Status bundle_status() const { return bundle_.status(); }
  LocalCache* cache() const { return cache_.ok() ? cache_->get() : nullptr; }

  // These require that `status` is OK.
  Lookup Find(const v1::CompileRequest& request, bool offline) const;
  // Caches a server's kernel. On an error it returns the stale one, unless the graph was refused.
  absl::StatusOr<CompiledKernel> Update(const v1::CompileRequest& request,
                                        absl::StatusOr<v1::CompileResponse> response,
                                        std::optional<CompiledKernel> stale) const;

 private:
  std::optional<v1::CompileResponse> FindInBundle(const v1::CompileRequest& request) const;

  std::once_flag is_open_;
  absl::StatusOr<v1::Bundle> bundle_ = v1::Bundle();
  absl::flat_hash_map<std::string, int> positions_;  // In the bundle, by the hash of the request.
  absl::StatusOr<std::unique_ptr<LocalCache>> cache_;
};

// With its artifact, if the bundle has that.
v1::CompileResponse ResponseWithArtifact(const v1::Bundle& bundle, const v1::Bundle::Entry& entry);

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_LOCAL_KERNELS_H_
