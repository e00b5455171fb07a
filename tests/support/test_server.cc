#include "tests/support/test_server.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <iostream>
#include <iterator>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/file_descriptor.h"
#include "base/process.h"
#include "tests/support/eventually.h"

namespace opkiln {
namespace {

constexpr const char* kProgram = "server/opkiln-server";  // Within the test's runfiles.

std::string ReadFile(const std::filesystem::path& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

pid_t SpawnIn(std::vector<std::string> command, const std::filesystem::path& folder) {
  const FileDescriptor out(open((folder / "out").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  const FileDescriptor log(open((folder / "log").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  return Spawn(std::move(command), {.descriptors = {{out.get(), 1}, {log.get(), 2}}}).value();
}

std::optional<int> TryReap(pid_t pid) {
  int status = 0;
  if (waitpid(pid, &status, WNOHANG) != pid) return std::nullopt;
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

std::string Scrape(int port) {
  const FileDescriptor connection(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const timeval patience = absl::ToTimeval(kTestPatience);
  setsockopt(connection.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  PCHECK(connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) ==
         0);
  constexpr std::string_view kRequest = "GET /metrics HTTP/1.0\r\n\r\n";
  PCHECK(write(connection.get(), kRequest.data(), kRequest.size()) == std::ssize(kRequest));
  std::string page;
  std::array<char, 4096> chunk{};
  for (ssize_t size = 0; (size = read(connection.get(), chunk.data(), chunk.size())) > 0;) {
    page.append(chunk.data(), size);
  }
  return page;
}

}  // namespace

TestServer::TestServer(std::vector<std::string> flags) {
  const std::array<std::pair<std::string, std::string>, 5> defaults = {
      {{"--listen", "127.0.0.1:0"},
       {"--metrics", "127.0.0.1:0"},
       {"--workers", "1"},
       {"--idle-timeout", "300"},  // Should the test itself crash.
       {"--cache-dir", scratch_.path() / "cache"}}};
  for (const auto& [flag, value] : defaults) {
    if (std::ranges::count(flags, flag) == 0) flags.insert(flags.end(), {flag, value});
  }
  flags.insert(flags.begin(), kProgram);
  pid_ = SpawnIn(std::move(flags), scratch_.path());

  CHECK(Eventually([this] {
    exit_code_ = TryReap(pid_);
    first_line_ = ReadFile(scratch_.path() / "out");
    return exit_code_ || first_line_.ends_with('\n');
  })) << Log();
  first_line_.resize(std::min(first_line_.size(), first_line_.find('\n')));

  const std::pair<std::string, std::string> halves = absl::StrSplit(first_line_, " listen=");
  address_ = halves.second;
  if (!absl::SimpleAtoi(halves.first.substr(halves.first.rfind(':') + 1), &metrics_port_)) {
    metrics_port_ = 0;
  }
}

TestServer::~TestServer() {
  Stop(SIGKILL);
  std::cerr << Log();  // Shown if the test fails.
}

std::string TestServer::Log() const { return ReadFile(scratch_.path() / "log"); }

std::optional<double> TestServer::Metric(std::string_view series) const {
  for (std::string_view line : absl::StrSplit(Scrape(metrics_port_), '\n')) {
    double value = 0;
    if (absl::ConsumePrefix(&line, series) && line.starts_with(' ') &&
        absl::SimpleAtod(line, &value)) {
      return value;
    }
  }
  return std::nullopt;
}

int TestServer::AwaitExit() {
  if (!exit_code_ && !Eventually([this] { return (exit_code_ = TryReap(pid_)).has_value(); })) {
    return Stop(SIGKILL);
  }
  return *exit_code_;
}

int TestServer::Stop(int signal) {
  if (!exit_code_) kill(pid_, signal);
  return AwaitExit();
}

}  // namespace opkiln
