// Where requests are imported, so that a costly one delays no cheap one.

#ifndef OPKILN_SERVER_JOBS_PREPARER_H_
#define OPKILN_SERVER_JOBS_PREPARER_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "cache/lru_map.h"
#include "server/jobs/prepare.h"
#include "server/jobs/thread_pool.h"
#include "server/telemetry/metrics.h"

namespace opkiln {

// A message up to this size is read in microseconds, and imported in milliseconds under
// ExpansionLimits::kSmall.
inline constexpr size_t kShortRequestBytes = size_t{32} << 10;

// A recent request is recognised on the caller's thread. Any other is first tried as a small graph,
// on threads that run nothing slow. What is left waits for the threads for large graphs, which take
// at most half of the cores. Clients take turns in both queues. Thread-safe.
class Preparer {
 public:
  using Job = std::shared_ptr<const PreparedJob>;
  using Result = absl::StatusOr<Job>;

  template <typename T>
  struct Ticket {
    Origin origin;
    std::function<bool()> is_cancelled;
    // Called once, on any thread, perhaps at once.
    absl::AnyInvocable<void(const absl::StatusOr<T>&)> done;
  };

  // `max_bytes` bounds the memory of recent requests.
  Preparer(Toolchain toolchain, size_t max_bytes, int cores, Metrics& metrics);

  // The request must live until the ticket is done.
  void Prepare(const v1::CompileRequest& request, Ticket<Job> ticket);
  void Prepare(const v1::ExplainRequest& request, Ticket<Job> ticket);
  void Differentiate(const v1::DifferentiateRequest& request, Ticket<std::string> ticket);

 private:
  // `import` takes ExpansionLimits, and gives a T or an error.
  template <typename Import, typename T>
  void Schedule(size_t bytes, Import import, Ticket<T> ticket);
  template <typename Import, typename T>
  void ScheduleLarge(Import import, Ticket<T> ticket);
  Result ImportAndRemember(const v1::CompileRequest& request, const std::string& name,
                           ExpansionLimits limits);

  const Toolchain toolchain_;
  Metrics& metrics_;
  LruMap<std::shared_ptr<const PreparedJob>> recent_;
  ThreadPool for_large_;
  ThreadPool for_small_;  // Posts to the other, so it ends first.
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_JOBS_PREPARER_H_
