#include "tests/server/workers.h"

#include <gtest/gtest.h>

#include <csignal>
#include <fstream>

#include "absl/strings/str_cat.h"

namespace opkiln {

char ProcessState(int pid) {
  std::ifstream stat(absl::StrCat("/proc/", pid, "/stat"));
  std::string skipped;
  char state = 0;
  stat >> skipped >> skipped >> state;
  return state;
}

int PauseWorker(const Calls& calls) {
  const int pid = static_cast<int>(calls.Status().workers().pids(0));
  kill(pid, SIGSTOP);
  EXPECT_TRUE(Eventually([&] { return ProcessState(pid) == 'T'; }));
  return pid;
}

bool AwaitBusyWorker(const Calls& calls) {
  return Eventually([&] { return calls.Status().workers().busy() == 1; });
}

}  // namespace opkiln
