#ifndef OPKILN_CLIENT_LINK_H_
#define OPKILN_CLIENT_LINK_H_

#include <atomic>
#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "client/bundle_index.h"
#include "client/client.h"
#include "client/connection.h"
#include "client/local_cache.h"

namespace opkiln::client {

// Whether the same call may succeed later. Requests past a limit are never sent, so
// RESOURCE_EXHAUSTED means a full queue.
bool MayPass(const absl::Status& error);

// The way to kernels: a bundle, the node-local cache, and a fixed address or whichever per-user
// server runs at the time. Thread-safe.
class Link {
 public:
  explicit Link(ClientOptions options);

  // Runs `rpc` again after a failure that may pass, until the timeout or the deadline. A server
  // that has never answered gets only the few seconds of gRPC's own retries, since its address may
  // be wrong.
  absl::Status Call(Connection::Rpc rpc, absl::Time deadline = absl::InfiniteFuture());
  absl::Status CallOnce(Connection::Rpc rpc);
  void NoteAnswer() { has_answered_ = true; }

  absl::Status StopServer();

  // Read on first use. Empty if the options name none.
  const absl::StatusOr<BundleIndex>& bundle();
  // Opened on first use.
  const absl::StatusOr<std::unique_ptr<LocalCache>>& local_cache();

 private:
  bool is_per_user() const { return options_.address.empty(); }
  absl::StatusOr<std::shared_ptr<const Connection>> Connect(absl::Time deadline,
                                                            const Connection* broken);

  const ClientOptions options_;
  std::atomic<bool> has_answered_ = false;
  std::once_flag bundle_is_read_;
  absl::StatusOr<BundleIndex> bundle_ = BundleIndex();
  std::once_flag local_cache_is_open_;
  absl::StatusOr<std::unique_ptr<LocalCache>> local_cache_;
  absl::Mutex mutex_;
  std::shared_ptr<const Connection> connection_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_LINK_H_
