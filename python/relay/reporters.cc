#include "python/relay/reporters.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"

namespace opkiln::relay {

constexpr size_t kMaxReporters = 8;

std::shared_ptr<client::JobReporter> Reporters::Get(const client::ClientOptions& options,
                                                    const std::string& job) {
  if (job.empty()) return nullptr;
  const auto& [ca, certificate, key, token] = options.credentials;
  const std::string identity =
      absl::StrCat(options.address.empty() ? options.home : options.address, "\n", certificate,
                   "\n", token, "\n", job);
  const absl::MutexLock lock(mutex_);
  const auto known = std::ranges::find(reporters_, identity, &Entry::first);
  if (known != reporters_.end()) {
    reporters_.splice(reporters_.begin(), reporters_, known);
  } else {
    reporters_.emplace_front(identity, std::make_shared<client::JobReporter>(options, job));
  }
  if (reporters_.size() > kMaxReporters) {
    // Its last report may take seconds, which no call should wait for.
    std::thread([oldest = std::move(reporters_.back())] {}).detach();
    reporters_.pop_back();
  }
  return reporters_.front().second;
}

void Reporters::End() {
  const absl::MutexLock lock(mutex_);
  reporters_.clear();
}

}  // namespace opkiln::relay
