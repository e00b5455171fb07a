// Starting child processes, and their share of the processor.

#ifndef OPKILN_BASE_PROCESS_H_
#define OPKILN_BASE_PROCESS_H_

#include <sys/types.h>

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace opkiln {

struct SpawnOptions {
  // Pairs of our descriptor and the number that it gets in the child, applied in order.
  std::vector<std::pair<int, int>> descriptors;
  bool closes_others = false;  // The child keeps only its standard streams.
  bool searches_path = false;  // Looks for the program on PATH.
  bool has_own_group = false;  // So a terminal's Ctrl-C does not reach it.
};

// The child starts with no signal blocked. The caller must reap it.
absl::StatusOr<pid_t> Spawn(std::vector<std::string> command, const SpawnOptions& options);

// Asks Linux to let threads that wake up interrupt the calling one, which keeps its share of the
// processor. Before Linux 6.12, it only stops this thread from interrupting others.
void YieldToShortTasks();

}  // namespace opkiln

#endif  // OPKILN_BASE_PROCESS_H_
