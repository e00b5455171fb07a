#ifndef OPKILN_CLIENT_LOCAL_CACHE_H_
#define OPKILN_CLIENT_LOCAL_CACHE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "client/client.h"
#include "client/folder_quota.h"
#include "client/home.h"
#include "opkiln/v1/service.pb.h"

namespace opkiln::client {

// The node-local cache: one file for each kernel, which any number of processes share. A file's
// modification time says when it was fetched, and its access time when it was used. A failure is
// a miss, and shows only in `status`. Thread-safe.
class LocalCache {
 public:
  struct Entry {
    CompiledKernel kernel;
    bool is_fresh = false;  // If not, it is used only when no server answers.
  };

  // Fails only for a bad setting. With a bound of 0, the cache holds nothing and touches no file.
  static absl::StatusOr<std::unique_ptr<LocalCache>> Open(const ClientOptions& options);

  // Both do nothing for a request that is about a server's cache, or bypasses caches.
  std::optional<Entry> Find(const v1::CompileRequest& request);
  void Insert(const v1::CompileRequest& request, const CompiledKernel& kernel);

  void Clear();

  // The latest reason why a kernel could not be kept.
  absl::Status status() const;

 private:
  LocalCache() = default;

  // Nothing if the cache is off, or its folder is not private.
  std::optional<Home> OpenFolder();
  void RecordFailure(const absl::Status& status);

  std::string home_;  // Absolute. Empty if the cache is off.
  std::string fingerprint_;
  std::optional<FolderQuota> quota_;
  mutable absl::Mutex mutex_;
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_LOCAL_CACHE_H_
