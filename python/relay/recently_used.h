#ifndef OPKILN_PYTHON_RELAY_RECENTLY_USED_H_
#define OPKILN_PYTHON_RELAY_RECENTLY_USED_H_

#include <algorithm>
#include <cstddef>
#include <list>
#include <memory>
#include <string>
#include <utility>

#include "absl/synchronization/mutex.h"

namespace opkiln::relay {

// The few objects that were last asked for, by their identities. Thread-safe.
template <typename T>
class RecentlyUsed {
 public:
  struct Found {
    std::shared_ptr<T> object;
    std::shared_ptr<T> evicted;  // For the caller to destroy, since that may wait.
  };

  // Makes it from `arguments` if it is not there.
  template <typename... Arguments>
  Found Get(std::string identity, const Arguments&... arguments) {
    const absl::MutexLock lock(mutex_);
    const auto known = std::ranges::find(entries_, identity, &Entry::first);
    if (known != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, known);
    } else {
      entries_.emplace_front(std::move(identity), std::make_shared<T>(arguments...));
    }
    Found found = {entries_.front().second};
    if (entries_.size() > kMaxEntries) {
      found.evicted = std::move(entries_.back().second);
      entries_.pop_back();
    }
    return found;
  }

  void Clear() {
    const absl::MutexLock lock(mutex_);
    entries_.clear();
  }

 private:
  using Entry = std::pair<std::string, std::shared_ptr<T>>;
  static constexpr size_t kMaxEntries = 8;

  absl::Mutex mutex_;
  std::list<Entry> entries_ ABSL_GUARDED_BY(mutex_);  // The most recent first.
};

}  // namespace opkiln::relay

#endif  // OPKILN_PYTHON_RELAY_RECENTLY_USED_H_
