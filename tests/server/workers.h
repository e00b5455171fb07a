// Holding a real server's workers still.

#ifndef OPKILN_TESTS_SERVER_WORKERS_H_
#define OPKILN_TESTS_SERVER_WORKERS_H_

#include "tests/server/calls.h"

namespace opkiln {

// The letter in /proc, such as T for stopped and Z for dead; 0 if the process is gone.
char ProcessState(int pid);

// Returns the first worker's pid, once it has stopped. SIGCONT lets it go on.
int PauseWorker(const Calls& calls);

bool AwaitBusyWorker(const Calls& calls);

}  // namespace opkiln

#endif  // OPKILN_TESTS_SERVER_WORKERS_H_
