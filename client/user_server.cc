#include "client/user_server.h"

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
#include "client/server_process.h"

namespace opkiln::client {
namespace {

// The files of a home.
constexpr std::string_view kSocket = "server.sock";
constexpr std::string_view kOwnerLock = "server.sock.owner";  // Held by the server.
constexpr std::string_view kStartLock = "start.lock";  // Held by whoever starts or stops one.
constexpr std::string_view kLog = "server.log";
constexpr std::string_view kFingerprintFile = "fingerprint";

constexpr absl::Duration kFingerprintTimeout = absl::Seconds(10);
// A server that is silent for this long counts as hung.
constexpr absl::Duration kProbeTimeout = absl::Seconds(5);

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
  const std::string identity = StampOf(program);
  if (identity.empty()) return absl::ErrnoToStatus(errno, "cannot run " + program);
  const std::string stamp = absl::StrCat("1 ", identity, "\n");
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

// Nothing if no server answers.
using Answer = std::optional<v1::GetStatusResponse>;

absl::StatusOr<Answer> Probe(const Connection& connection, absl::Time deadline) {
  const absl::Time patience = absl::Now() + kProbeTimeout;
  absl::StatusOr<v1::GetStatusResponse> reply = connection.GetStatus(std::min(deadline, patience));
  if (reply.ok()) return *std::move(reply);
  // A server that is shutting down cancels the calls that it has not begun.
  const bool is_gone = absl::IsUnavailable(reply.status()) || absl::IsCancelled(reply.status());
  const bool is_hung = absl::IsDeadlineExceeded(reply.status()) && patience < deadline;
  if (is_gone || is_hung) return std::nullopt;
  return reply.status();
}

// A server's workers stop starting when its install is moved, deleted or upgraded.
bool IsFit(const Answer& server, const std::string& fingerprint) {
  return server && server->fingerprint() == fingerprint &&
         std::ranges::count(server->problems(), "workers", &v1::GetStatusResponse::Problem::kind) ==
             0;
}

// Requires the start lock.
absl::Status Stop(const SharedHome& home, absl::Time deadline) {
  EndServerProcesses(*home, deadline);
  // One that was started by hand, or in another container, can only be asked.
  const Connection connection = Dial(home);
  OPKILN_ASSIGN_OR_RETURN(const Answer running, Probe(connection, deadline));
  if (running) {
    absl::Status asked = connection.Shutdown(running->fingerprint(), deadline);
    if (!asked.ok() && !absl::IsUnavailable(asked) && !absl::IsCancelled(asked)) return asked;
  }
  return FileLock::Acquire(home->PathOf(kOwnerLock), deadline).status();
}

// Requires the start lock.
absl::Status Start(const std::string& program, const Home& home, absl::Duration idle_timeout,
                   absl::Time deadline) {
  const std::string log = home.PathOf(kLog);
  std::rename(log.c_str(), (log + ".1").c_str());  // It may say why the last server died.
  return StartDaemon(
             {.command = {program, "--listen", kUserServerAddress, "--cache-dir", "cache",
                          "--idle-timeout", absl::StrCat(absl::ToDoubleSeconds(idle_timeout))},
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
  OPKILN_ASSIGN_OR_RETURN(Answer running, Probe(connection, deadline));
  if (!program) {
    if (running) return connection;
    return absl::FailedPreconditionError(
        "opkiln-server is neither beside this program nor on PATH; install it, or name a running "
        "server in OPKILN_SERVER");
  }
  OPKILN_ASSIGN_OR_RETURN(const std::string wanted, FingerprintOf(*program, *home, deadline));
  if (IsFit(running, wanted)) return connection;

  OPKILN_ASSIGN_OR_RETURN(const FileLock lock,
                          FileLock::Acquire(home->PathOf(kStartLock), deadline));
  connection = Dial(home);
  OPKILN_ASSIGN_OR_RETURN(running, Probe(connection, deadline));
  if (IsFit(running, wanted)) return connection;  // Another client got there first.
  if (running) {
    OPKILN_RETURN_IF_ERROR(Stop(home, deadline));
  } else {
    EndServerProcesses(*home, deadline);
  }
  absl::Status started = Start(*program, *home, options.idle_timeout, deadline);
  connection = Dial(home);
  // A client that was killed may have left a server that was still starting, and so ours exited.
  if (!started.ok() && !IsFit(Probe(connection, deadline).value_or(std::nullopt), wanted))
    return started;
  return connection;
}

absl::StatusOr<Connection> DialUserServer(const ClientOptions& options) {
  if (std::error_code ignored;
      !options.home.empty() && !std::filesystem::exists(options.home, ignored))
    return absl::UnavailableError("no per-user server runs");
  OPKILN_ASSIGN_OR_RETURN(const SharedHome home, OpenHome(options));
  return Dial(home);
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
