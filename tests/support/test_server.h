// A real opkiln-server, with real workers, for tests.

#ifndef OPKILN_TESTS_SUPPORT_TEST_SERVER_H_
#define OPKILN_TESTS_SUPPORT_TEST_SERVER_H_

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/scratch_directory.h"

namespace opkiln {

// Owns the process; the destructor kills it. Not thread-safe, except for `Metric`.
class TestServer {
 public:
  // Returns when the server is ready or has ended. Unless `flags` say otherwise it has one worker,
  // an empty cache, and free loopback ports for calls and metrics.
  explicit TestServer(std::vector<std::string> flags = {});
  TestServer(const TestServer&) = delete;
  TestServer& operator=(const TestServer&) = delete;
  ~TestServer();

  bool ready() const { return !address_.empty(); }
  const std::string& address() const { return address_; }
  pid_t pid() const { return pid_; }
  // Its first line on stdout, and all that it has written to stderr.
  const std::string& first_line() const { return first_line_; }
  std::string Log() const;

  // Scrapes one series, such as `opkiln_requests_total{result="hit"}`.
  std::optional<double> Metric(std::string_view series) const;

  // Waits for the end, and returns the exit code, or minus the signal that killed the server.
  int AwaitExit();
  int Stop(int signal);

 private:
  ScratchDirectory scratch_;
  pid_t pid_ = 0;
  std::optional<int> exit_code_;
  std::string first_line_;
  std::string address_;
  int metrics_port_ = 0;
};

}  // namespace opkiln

#endif  // OPKILN_TESTS_SUPPORT_TEST_SERVER_H_
