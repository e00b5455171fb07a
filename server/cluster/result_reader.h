#ifndef OPKILN_SERVER_CLUSTER_RESULT_READER_H_
#define OPKILN_SERVER_CLUSTER_RESULT_READER_H_

#include <atomic>
#include <optional>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/synchronization/mutex.h"
#include "base/periodic.h"
#include "cache/store.h"
#include "opkiln/v1/cluster.pb.h"
#include "server/cluster/queue.h"

namespace opkiln::cluster {

// Reads the cluster's results on a thread of its own. Kernels that nobody here waits for go
// straight into the store. Thread-safe.
class ResultReader {
 public:
  // Returns whether someone waited for the result.
  using Receiver = absl::AnyInvocable<bool(const v1::QueuedResult&)>;

  ResultReader(const QueueOptions& options, const std::string& fingerprint, Store& store,
               const Clock& clock, Receiver receive);
  ~ResultReader() { is_ending_ = true; }

  // Until the first call, it reads only new results.
  void ReadResultsFrom(absl::Time start) { restart_ms_ = absl::ToUnixMillis(start); }

  struct State {
    absl::Status problem;  // Why the queue cannot be used. The census is then empty.
    Queue::Census census;
    // False before the first worker, and once the queue has had none for a while.
    bool expects_workers = false;
  };
  State state() const;
  uint64_t forgeries() const { return forgeries_; }

 private:
  absl::Status CountWorkers();
  void SetProblem(absl::Status problem);
  absl::Status ReadOnce();
  void StoreResult(const v1::QueuedResult& queued);

  const std::string secret_;
  const std::string fingerprint_;
  Store& store_;
  const Clock& clock_;
  Receiver receive_;
  Queue queue_;
  std::string position_ = "$";
  absl::Time counted_at_;
  absl::Time probed_at_;
  absl::Time empty_since_;
  mutable absl::Mutex mutex_;
  State state_ ABSL_GUARDED_BY(mutex_);
  std::atomic<uint64_t> forgeries_ = 0;
  std::atomic<int64_t> restart_ms_ = -1;
  std::atomic<bool> is_ending_ = false;
  std::optional<Periodic> thread_;
};

}  // namespace opkiln::cluster

#endif  // OPKILN_SERVER_CLUSTER_RESULT_READER_H_
