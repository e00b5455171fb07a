#include "client/retrying_connection.h"

#include <algorithm>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/user_server.h"

namespace opkiln::client {
namespace {

constexpr absl::Duration kInitialBackoff = absl::Milliseconds(50);
constexpr absl::Duration kMaxBackoff = absl::Seconds(2);

// So that the ranks of a job do not all come back at once.
absl::Duration WithJitter(absl::Duration backoff) {
  std::random_device random;
  return backoff * std::uniform_real_distribution(0.5, 1.5)(random);
}

}  // namespace

// A server that is shutting down cancels the calls that it cannot finish.
bool IsRetryable(const absl::Status& error) {
  return absl::IsUnavailable(error) || absl::IsResourceExhausted(error) || absl::IsCancelled(error);
}

absl::Status RetryingConnection::Call(Connection::Rpc rpc, absl::Time deadline) {
  deadline = std::min(deadline, absl::Now() + options_.timeout);
  OPKILN_ASSIGN_OR_RETURN(auto connection, Connect(deadline, /*broken=*/nullptr));
  if (!is_per_user() && !was_reached_ && connection->TryConnect(deadline)) MarkReached();
  absl::Status previous;
  for (absl::Duration backoff = kInitialBackoff;; backoff = std::min(2 * backoff, kMaxBackoff)) {
    absl::Status status = connection->Call(deadline, rpc);
    connection = Renew(connection, status, deadline);
    if (absl::IsUnauthenticated(status)) status = connection->Call(deadline, rpc);
    if (!absl::IsUnavailable(status) && !absl::IsDeadlineExceeded(status)) MarkReached();
    if (absl::IsDeadlineExceeded(status) && !previous.ok())
      return absl::DeadlineExceededError(
          absl::StrCat(status.message(), "; before that: ", previous.message()));
    previous = status;
    const absl::Duration wait =
        IsRetryable(status) ? WithJitter(backoff) : absl::InfiniteDuration();
    if (!(was_reached_ || is_per_user()) || absl::Now() + wait >= deadline) return status;
    absl::SleepFor(wait);
    // A per-user server can exit at any time, if it is idle or out of date.
    if (is_per_user()) {
      OPKILN_ASSIGN_OR_RETURN(connection, Connect(deadline, connection.get()));
    }
  }
}

absl::Status RetryingConnection::CallOnce(Connection::Rpc rpc) {
  const absl::Time deadline = absl::Now() + options_.timeout;
  OPKILN_ASSIGN_OR_RETURN(const auto connection, Connect(deadline, /*broken=*/nullptr));
  absl::Status status = connection->Call(deadline, rpc);
  const auto renewed = Renew(connection, status, deadline);
  return absl::IsUnauthenticated(status) ? renewed->Call(deadline, rpc) : status;
}

std::shared_ptr<const Connection> RetryingConnection::Renew(
    std::shared_ptr<const Connection> connection, const absl::Status& failure,
    absl::Time deadline) {
  if (is_per_user() || HasTokenInPipe(options_.credentials)) return connection;
  const bool is_curable =
      absl::IsUnauthenticated(failure) || absl::IsUnavailable(failure) ||
      (absl::IsDeadlineExceeded(failure) && !connection->TryConnect(absl::Now()));
  return is_curable ? Connect(deadline, connection.get()).value_or(connection) : connection;
}

absl::Status RetryingConnection::StopServer() {
  const absl::Time deadline = absl::Now() + options_.timeout;
  if (is_per_user()) return StopUserServer(options_, deadline);
  OPKILN_ASSIGN_OR_RETURN(const auto connection, Connect(deadline, /*broken=*/nullptr));
  OPKILN_ASSIGN_OR_RETURN(const v1::GetStatusResponse status, connection->GetStatus(deadline));
  return connection->Shutdown(status.fingerprint(), deadline);
}

absl::StatusOr<std::shared_ptr<const Connection>> RetryingConnection::Connect(
    absl::Time deadline, const Connection* broken) {
  const absl::MutexLock lock(mutex_);
  if (connection_ != nullptr && connection_.get() != broken) return connection_;
  OPKILN_ASSIGN_OR_RETURN(Connection fresh,
                          is_per_user()
                              ? ConnectToUserServer(options_, deadline)
                              : Connection::ToShared(options_.address, options_.credentials));
  return connection_ = std::make_shared<Connection>(std::move(fresh));
}

}  // namespace opkiln::client
