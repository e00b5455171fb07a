#include "python/relay/reporters.h"

#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"

namespace opkiln::relay {

std::shared_ptr<client::JobReporter> Reporters::Get(const client::ClientOptions& options,
                                                    const std::string& job) {
  if (job.empty()) return nullptr;
  const auto& [ca, certificate, key, token] = options.credentials;
  const std::string identity =
      absl::StrCat(options.address.empty() ? options.home : options.address, "\n", certificate,
                   "\n", token, "\n", job);
  auto found = reporters_.Get(identity, options, job);
  // Its last report may take seconds, which no call should wait for.
  if (found.evicted) std::thread([oldest = std::move(found.evicted)] {}).detach();
  return found.object;
}

}  // namespace opkiln::relay
