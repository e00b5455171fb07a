#include "python/relay/client_pool.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "base/file.h"

namespace opkiln::relay {
namespace {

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
  return clients_.Get(IdentityOf(options), options).object;
}

}  // namespace opkiln::relay
