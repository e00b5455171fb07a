#include "client/link.h"

#include <algorithm>
#include <cstdlib>
#include <random>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/user_server.h"

namespace opkiln::client {
namespace {

constexpr absl::Duration kFirstPause = absl::Milliseconds(50);
constexpr absl::Duration kLongestPause = absl::Seconds(2);

ClientOptions WithEnvironment(ClientOptions options) {
  Credentials& credentials = options.credentials;
  for (const auto& [setting, variable] :
       {std::pair(&options.address, "OPKILN_SERVER"), std::pair(&options.bundle, "OPKILN_BUNDLE"),
        std::pair(&credentials.tls_ca, "OPKILN_TLS_CA"),
        std::pair(&credentials.tls_cert, "OPKILN_TLS_CERT"),
        std::pair(&credentials.tls_key, "OPKILN_TLS_KEY"),
        std::pair(&credentials.token_file, "OPKILN_TOKEN_FILE")}) {
    if (setting->empty())
      *setting = absl::StripAsciiWhitespace(absl::NullSafeStringView(std::getenv(variable)));
  }
  return options;
}

// So that the ranks of a job do not all come back at once.
absl::Duration WithJitter(absl::Duration pause) {
  std::random_device random;
  return pause * std::uniform_real_distribution(0.5, 1.5)(random);
}

}  // namespace

// A server that is leaving cancels the calls that it cannot finish.
bool MayPass(const absl::Status& error) {
  return absl::IsUnavailable(error) || absl::IsResourceExhausted(error) || absl::IsCancelled(error);
}

Link::Link(ClientOptions options) : options_(WithEnvironment(std::move(options))) {}

absl::Status Link::Call(Connection::Rpc rpc, absl::Time deadline) {
  deadline = std::min(deadline, absl::Now() + options_.timeout);
  OPKILN_ASSIGN_OR_RETURN(auto connection, Connect(deadline, /*broken=*/nullptr));
  if (!is_per_user() && !has_answered_ && connection->Reach(deadline)) NoteAnswer();
  absl::Status earlier;
  for (absl::Duration pause = kFirstPause;; pause = std::min(2 * pause, kLongestPause)) {
    absl::Status status = connection->Call(deadline, rpc);
    if (!absl::IsUnavailable(status) && !absl::IsDeadlineExceeded(status)) NoteAnswer();
    if (absl::IsDeadlineExceeded(status) && !earlier.ok())
      return absl::DeadlineExceededError(
          absl::StrCat(status.message(), "; before that: ", earlier.message()));
    earlier = status;
    const absl::Duration wait = MayPass(status) ? WithJitter(pause) : absl::InfiniteDuration();
    if (!(has_answered_ || is_per_user()) || absl::Now() + wait >= deadline) return status;
    absl::SleepFor(wait);
    // A per-user server can leave at any time, for being idle or out of date.
    if (is_per_user()) {
      OPKILN_ASSIGN_OR_RETURN(connection, Connect(deadline, connection.get()));
    }
  }
}

absl::Status Link::CallOnce(Connection::Rpc rpc) {
  const absl::Time deadline = absl::Now() + options_.timeout;
  OPKILN_ASSIGN_OR_RETURN(const auto connection, Connect(deadline, /*broken=*/nullptr));
  return connection->Call(deadline, rpc);
}

absl::Status Link::StopServer() {
  const absl::Time deadline = absl::Now() + options_.timeout;
  if (is_per_user()) return StopUserServer(options_, deadline);
  OPKILN_ASSIGN_OR_RETURN(const auto connection, Connect(deadline, /*broken=*/nullptr));
  OPKILN_ASSIGN_OR_RETURN(const v1::GetStatusResponse status, connection->GetStatus(deadline));
  return connection->Shutdown(status.fingerprint(), deadline);
}

const absl::StatusOr<BundleIndex>& Link::bundle() {
  std::call_once(bundle_is_read_, [this] {
    if (!options_.bundle.empty()) bundle_ = BundleIndex::Read(options_.bundle);
  });
  return bundle_;
}

const absl::StatusOr<std::unique_ptr<LocalCache>>& Link::local_cache() {
  std::call_once(local_cache_is_open_, [this] { local_cache_ = LocalCache::Open(options_); });
  return local_cache_;
}

absl::StatusOr<std::shared_ptr<const Connection>> Link::Connect(absl::Time deadline,
                                                                const Connection* broken) {
  const absl::MutexLock lock(mutex_);
  if (connection_ != nullptr && connection_.get() != broken) return connection_;
  OPKILN_ASSIGN_OR_RETURN(Connection fresh,
                          is_per_user()
                              ? ConnectToUserServer(options_, deadline)
                              : Connection::ToShared(options_.address, options_.credentials));
  return connection_ = std::make_shared<Connection>(std::move(fresh));
}

}  // namespace opkiln::client
