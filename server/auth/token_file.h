#ifndef OPKILN_SERVER_AUTH_TOKEN_FILE_H_
#define OPKILN_SERVER_AUTH_TOKEN_FILE_H_

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/periodic.h"
#include "server/auth/access.h"

namespace opkiln {

// Gives a policy the tokens of a file, and reads the file again every second. Thread-safe.
class TokenFile {
 public:
  // `policy` must outlive the result.
  static absl::StatusOr<std::unique_ptr<TokenFile>> Watch(std::string path, AccessPolicy& policy,
                                                          const Clock& clock);

  // Why the file is refused now. The tokens that were read last still hold.
  absl::Status problem() const;

 private:
  TokenFile(std::string path, AccessPolicy& policy) : path_(std::move(path)), policy_(policy) {}

  absl::Status Read();

  const std::string path_;
  AccessPolicy& policy_;
  mutable absl::Mutex mutex_;
  absl::Status problem_ ABSL_GUARDED_BY(mutex_);
  std::optional<Periodic> thread_;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_AUTH_TOKEN_FILE_H_
