#include "client/user_server.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "client/daemon.h"
#include "client/home.h"

namespace opkiln::client {
namespace {

// The files of a home.
constexpr std::string_view kSocket = "server.sock";
constexpr std::string_view kOwnerLock = "server.sock.owner";  // Held by the server.
constexpr std::string_view kStartLock = "start.lock";  // Held by whoever starts or stops one.
constexpr std::string_view kLog = "server.log";
constexpr std::string_view kFingerprintFile = "fingerprint";

constexpr absl::Duration kFingerprintTimeout = absl::Seconds(10);

using SharedHome = std::shared_ptr<const Home>;

absl::StatusOr<SharedHome> OpenHome(const ClientOptions& options) {
  OPKILN_ASSIGN_OR_RETURN(Home home, Home::Open(options.home));
  return std::make_shared<const Home>(std::move(home));
}

Connection Dial(const SharedHome& home) {
  return Connection::ToPerUser("unix:" + home->ShortPathOf(kSocket),
                               absl::StrCat("the per-user server (see ", home->PathOf(kLog), ")"),
                               home);
}

// Asking the program takes longer than a whole cache hit, so the answer is cached in the home,
// under a stamp that changes when the file does.
absl::StatusOr<std::string> FingerprintOf(const std::string& program, const Home& home,
                                          absl::Time deadline) {
  struct stat file{};
  if (stat(program.c_str(), &file) != 0) return absl::ErrnoToStatus(errno, "cannot run " + program);
  const std::string stamp = absl::StrCat("1 ", file.st_dev, " ", file.st_ino, " ", file.st_size,
                                         " ", file.st_ctim.tv_sec, ".", file.st_ctim.tv_nsec, "\n");
  const std::string path = home.PathOf(kFingerprintFile);
  const auto cached = [&] {
    const std::string text = ReadFile(path, 4096).value_or("");
    return text.starts_with(stamp) ? text.substr(stamp.size()) : "";
  };
  if (std::string fingerprint = cached(); !fingerprint.empty()) return fingerprint;

  OPKILN_ASSIGN_OR_RETURN(const FileLock lock,
                          FileLock::Acquire(home.PathOf(kStartLock), deadline));
  if (std::string fingerprint = cached(); !fingerprint.empty()) return fingerprint;
  OPKILN_ASSIGN_OR_RETURN(
      std::string fingerprint,
      StartDaemon(
          {.command = {program, "--fingerprint"}, .folder = home.path(), .log = path + ".log"},
          deadline));
  WriteFile(path, {stamp, fingerprint}).IgnoreError();  // Without the file, it is only slower.
  return fingerprint;
}

// The fingerprint of the server that answers, if one does.
absl::StatusOr<std::optional<std::string>> Probe(const Connection& connection,
                                                 absl::Time deadline) {
  const auto reply = connection.GetStatus(deadline);
  if (reply.ok()) return reply->fingerprint();
  // A server that is shutting down cancels the calls that it has not begun.
  if (absl::IsUnavailable(reply.status()) || absl::IsCancelled(reply.status())) return std::nullopt;
  return reply.status();
}

// Requires the start lock.
absl::Status Stop(const SharedHome& home, absl::Time deadline) {
  const Connection connection = Dial(home);
  OPKILN_ASSIGN_OR_RETURN(const std::optional<std::string> running, Probe(connection, deadline));
  if (running) {
    absl::Status asked = connection.Shutdown(*running, deadline);
    if (!asked.ok() && !absl::IsUnavailable(asked) && !absl::IsCancelled(asked)) return asked;
  }
  return FileLock::Acquire(home->PathOf(kOwnerLock), deadline).status();
}

// Requires the start lock.
absl::Status Start(const std::string& program, const Home& home, absl::Duration idle_timeout,
                   absl::Time deadline) {
  const std::string log = home.PathOf(kLog);
  std::rename(log.c_str(), (log + ".1").c_str());  // It may say why the last server died.
  // A relative path fits a socket address however long the home's own is.
  return StartDaemon({.command = {program, "--listen", absl::StrCat("unix:", kSocket),
                                  "--cache-dir", "cache", "--idle-timeout",
                                  absl::StrCat(absl::ToDoubleSeconds(idle_timeout))},
                      .folder = home.path(),
                      .log = log},
                     deadline)
      .status();
}

std::optional<std::string> ServerProgram(const ClientOptions& options) {
  if (options.server_program.empty()) return FindProgram("opkiln-server");
  std::error_code ignored;
  return std::filesystem::absolute(options.server_program, ignored);
}

}  // namespace

absl::StatusOr<Connection> ConnectToUserServer(const ClientOptions& options, absl::Time deadline) {
  OPKILN_ASSIGN_OR_RETURN(const SharedHome home, OpenHome(options));
  const std::optional<std::string> program = ServerProgram(options);
  Connection connection = Dial(home);
  OPKILN_ASSIGN_OR_RETURN(std::optional<std::string> running, Probe(connection, deadline));
  if (!program) {
    if (running) return connection;
    return absl::FailedPreconditionError(
        "opkiln-server is neither beside this program nor on PATH; install it, or name a running "
        "server in OPKILN_SERVER");
  }
  OPKILN_ASSIGN_OR_RETURN(const std::string wanted, FingerprintOf(*program, *home, deadline));
  if (running == wanted) return connection;

  OPKILN_ASSIGN_OR_RETURN(const FileLock lock,
                          FileLock::Acquire(home->PathOf(kStartLock), deadline));
  connection = Dial(home);
  OPKILN_ASSIGN_OR_RETURN(running, Probe(connection, deadline));
  if (running == wanted) return connection;  // Another client got there first.
  if (running) OPKILN_RETURN_IF_ERROR(Stop(home, deadline));
  absl::Status started = Start(*program, *home, options.idle_timeout, deadline);
  connection = Dial(home);
  // A client that was killed may have left a server that was still starting, and so ours exited.
  if (!started.ok() && Probe(connection, deadline).value_or(std::nullopt) != wanted) return started;
  return connection;
}

absl::StatusOr<std::string> StartUserServer(const ClientOptions& options, absl::Time deadline) {
  OPKILN_RETURN_IF_ERROR(ConnectToUserServer(options, deadline).status());
  OPKILN_ASSIGN_OR_RETURN(const Home home, Home::Open(options.home));
  return home.PathOf(kSocket);
}

absl::StatusOr<std::string> InstalledFingerprint(const ClientOptions& options, const Home& home) {
  const std::optional<std::string> program = ServerProgram(options);
  if (!program) return absl::NotFoundError("opkiln-server is not installed");
  return FingerprintOf(*program, home,
                       absl::Now() + std::min(options.timeout, kFingerprintTimeout));
}

absl::Status StopUserServer(const ClientOptions& options, absl::Time deadline) {
  OPKILN_ASSIGN_OR_RETURN(const SharedHome home, OpenHome(options));
  OPKILN_ASSIGN_OR_RETURN(const FileLock lock,
                          FileLock::Acquire(home->PathOf(kStartLock), deadline));
  return Stop(home, deadline);
}

}  // namespace opkiln::client
