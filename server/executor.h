#ifndef OPKILN_SERVER_EXECUTOR_H_
#define OPKILN_SERVER_EXECUTOR_H_

#include <functional>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "opkiln/v1/worker.pb.h"

namespace opkiln {

struct ExecutorLoad {
  int workers = 0;
  int busy = 0;
  int queued = 0;
  std::vector<int> pids;  // Of local workers.
};

// Something that gets jobs to workers. Thread-safe.
class Executor {
 public:
  struct Task {
    v1::Job job;
    // Asked when the job's turn comes. If it says no, the job ends as CANCELLED.
    std::function<bool()> still_wanted;
    // Called once, on any thread, perhaps before `Submit` returns. An error here means that no
    // worker answered; a compiler's refusal is inside the result.
    absl::AnyInvocable<void(absl::StatusOr<v1::JobResult>)> done;
  };

  virtual ~Executor() = default;

  // Does not block.
  virtual void Submit(Task task) = 0;
  virtual ExecutorLoad Load() const = 0;
  // Ends every unfinished and future task as UNAVAILABLE.
  virtual void Stop() = 0;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_EXECUTOR_H_
