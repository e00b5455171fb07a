#include "python/relay/client_pool.h"

#include <algorithm>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "base/file.h"

namespace opkiln::relay {
namespace {

constexpr size_t kMaxClients = 8;

std::string IdentityOf(const client::ClientOptions& options) {
  std::string identity = absl::StrCat(options.address, "\n", options.home, "\n",
                                      options.local_cache_mib.value_or(-1), "\n");
  const auto& [ca, certificate, key, token] = options.credentials;
  for (const std::string* path : {&ca, &certificate, &key, &token, &options.bundle}) {
    absl::StrAppend(&identity, *path, "\n", StampOf(*path), "\n");
  }
  return identity;
}

}  // namespace

std::shared_ptr<const client::Client> ClientPool::Get(const client::ClientOptions& options) {
  std::string identity = IdentityOf(options);
  std::shared_ptr<const client::Client>
      dropped;  // Destroyed outside the lock, since that may wait.
  const absl::MutexLock lock(mutex_);
  const auto found =
      std::ranges::find_if(clients_, [&](const auto& entry) { return entry.first == identity; });
  if (found != clients_.end()) {
    clients_.splice(clients_.begin(), clients_, found);
  } else {
    clients_.emplace_front(std::move(identity), std::make_shared<client::Client>(options));
  }
  if (clients_.size() > kMaxClients) {
    dropped = std::move(clients_.back().second);
    clients_.pop_back();
  }
  return clients_.front().second;
}

}  // namespace opkiln::relay
