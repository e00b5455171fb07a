// The kernels that need no server: those of a bundle and of the node-local cache.

#ifndef OPKILN_CLIENT_LOCAL_KERNELS_H_
#define OPKILN_CLIENT_LOCAL_KERNELS_H_

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/time/time.h"
#include "client/bundle_index.h"
#include "client/local_cache.h"

namespace opkiln::client {

// Thread-safe.
class LocalKernels {
 public:
  struct Lookup {
    std::optional<absl::StatusOr<CompiledKernel>> answer;  // If there is one, no server is asked.
    // An old kernel, or one for a lower target. It serves if the server does not answer.
    std::optional<CompiledKernel> fallback;
  };

  // Only the first call opens them.
  LocalKernels& Open(const ClientOptions& options);
  absl::Status status() const { return bundle_.ok() ? cache_.status() : bundle_.status(); }
  absl::Status bundle_status() const { return bundle_.status(); }
  const BundleIndex* bundle() const { return bundle_.ok() ? bundle_->get() : nullptr; }
  LocalCache* cache() const { return cache_.ok() ? cache_->get() : nullptr; }

  // These require that `status` is OK.
  Lookup Find(const v1::CompileRequest& request, bool offline) const;
  // Caches a server's kernel. On an error it returns the fallback, unless the graph was refused.
  absl::StatusOr<CompiledKernel> Update(const v1::CompileRequest& request,
                                        absl::StatusOr<v1::CompileResponse> response,
                                        std::optional<CompiledKernel> fallback);

 private:
  // Null for a request that asks about or warms a server's cache, or bypasses caches.
  const BundleIndex* BundleFor(const v1::CompileRequest& request) const;
  std::optional<absl::StatusOr<CompiledKernel>> FindInBundle(
      const v1::CompileRequest& request) const;
  std::optional<CompiledKernel> FindForLowerTarget(const v1::CompileRequest& request) const;
  absl::Status WithBundlesPart(const v1::CompileRequest& request, const absl::Status& error) const;

  std::once_flag is_open_;
  absl::StatusOr<std::unique_ptr<const BundleIndex>> bundle_ = nullptr;
  absl::StatusOr<std::unique_ptr<LocalCache>> cache_;
  // In Unix seconds. Until then a lower target's kernel serves at once, as the server has failed.
  std::atomic<int64_t> server_is_down_until_ = 0;
};

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_LOCAL_KERNELS_H_
