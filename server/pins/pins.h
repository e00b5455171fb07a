// Sets of requests whose kernels stay in the cache, whatever compiler the server has.

#ifndef OPKILN_SERVER_PINS_PINS_H_
#define OPKILN_SERVER_PINS_PINS_H_

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/periodic.h"
#include "cache/disk_cache.h"
#include "opkiln/v1/bundle.pb.h"
#include "server/pins/pin_rebuilder.h"

namespace opkiln {

// A thread of its own compiles whatever is missing: after an upgrade, or after damage. It also
// writes a set's file again if that is damaged or removed. Thread-safe.
class Pins {
 public:
  // Reads the sets in `folder`. `disk` and `rebuilder` must outlive this.
  Pins(std::filesystem::path folder, Toolchain toolchain, DiskCache& disk,
       const PinRebuilder& rebuilder, const Clock& clock);
  ~Pins();

  // The most that the requests and artifacts of all sets may take, uncompressed.
  uint64_t max_bytes() const { return max_bytes_; }

  // Blocks until all kernels are on disk. After a failure, the label's set is as it was.
  absl::StatusOr<v1::PinnedSet> Pin(const std::string& label, const v1::Bundle& requests,
                                    const Origin& origin,
                                    const std::function<bool()>& is_cancelled);
  // Takes the set at once, and compiles later whatever this compiler accepts of it.
  absl::Status Adopt(const std::string& label, const v1::Bundle& requests);
  absl::Status Unpin(const std::string& label);
  std::vector<v1::PinnedSet> List() const;
  // Empty if the label is not pinned.
  absl::StatusOr<v1::Bundle> RequestsOf(const std::string& label) const;
  // Looks for missing kernels now, and without waiting for the periodic check.
  void CheckSoon();
  // Reads every set's file, and returns the labels of those that were damaged or gone.
  std::vector<std::string> VerifyFiles();

  // Whether the set's file was damaged before it was first read, so that its requests are unknown.
  bool IsLost(const std::string& label) const;
  // Names a set that is lost, or whose file cannot be written.
  absl::Status problem() const;
  uint64_t damaged_files() const { return damaged_files_; }

 private:
  struct Set {
    std::optional<v1::Bundle> requests;  // Nothing if the set is lost.
    std::string stamp;                   // Of its file, when that was last known to be whole.
    std::vector<PreparedJob> jobs;
    uint64_t refused = 0;  // Requests that this compiler does not take. An unreadable file is one.
    uint64_t request_bytes = 0;
    uint64_t artifact_bytes = 0;
  };

  std::filesystem::path PathOf(const std::string& label) const;
  Set Load(const std::string& label);
  // Returns whether the file was damaged.
  bool RepairFile(const std::string& label, Set& set) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void SetFault(const std::string& label, absl::Status fault);
  absl::Status Build(const std::string& label, Set& set, const Origin& origin,
                     const std::function<bool()>& is_cancelled)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void UpdatePinnedKeys(std::span<const PreparedJob> also = {})
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Save(const std::string& label, const v1::Bundle& requests) const;
  void Maintain();
  void RebuildMissing() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  v1::PinnedSet Publish(const std::string& label, const Set& set, uint64_t missing);

  const std::filesystem::path folder_;
  const Toolchain toolchain_;
  const uint64_t max_bytes_;
  DiskCache& disk_;
  const PinRebuilder& rebuilder_;
  const Clock& clock_;
  std::atomic<bool> is_ending_ = false;
  std::atomic<bool> is_check_due_ = true;
  std::atomic<uint64_t> damaged_files_ = 0;

  absl::Mutex mutex_;  // Held through compiles.
  std::map<std::string, Set> sets_ ABSL_GUARDED_BY(mutex_);
  absl::Time next_check_ ABSL_GUARDED_BY(mutex_);

  mutable absl::Mutex summary_mutex_ ABSL_ACQUIRED_AFTER(mutex_);
  std::map<std::string, v1::PinnedSet> summaries_ ABSL_GUARDED_BY(summary_mutex_);
  std::map<std::string, absl::Status> faults_ ABSL_GUARDED_BY(summary_mutex_);

  std::optional<Periodic> thread_;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_PINS_PINS_H_
