// Managing a server's cache, and bundles.

#ifndef OPKILN_CLIENT_ADMIN_H_
#define OPKILN_CLIENT_ADMIN_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/client.h"
#include "opkiln/v1/admin.pb.h"

namespace opkiln::client {

// Every source for every target.
struct RequestSet {
  absl::Span<const GraphSource> sources;
  std::vector<std::string> targets = {"host"};
  std::vector<int64_t> tile;
  // Only a bundle keeps these: where each source was made, and a recording's .shapes files.
  std::vector<std::string> locations;
  std::vector<std::string> shapes;
};

// All but ExportBundle need the administrator's right. admin.proto says what they do. Thread-safe.
class Admin {
 public:
  // `index` counts the sources or the bundle's entries.
  using FailureCallback = absl::FunctionRef<void(size_t index, const absl::Status& error)>;

  struct Imported {
    uint64_t imported = 0;
    uint64_t rebuilt = 0;
    uint64_t cached = 0;
  };

  // `client` must outlive this.
  explicit Admin(const Client& client) : client_(client), connection_(*client.connection_) {}

  absl::StatusOr<v1::VerifyResponse> Verify() const;
  // Empties this client's node-local cache too.
  absl::StatusOr<v1::PurgeResponse> Purge() const;
  absl::StatusOr<v1::PinnedSet> Pin(const std::string& label, const RequestSet& set) const;
  absl::Status Unpin(const std::string& label) const;

  // Returns the number of entries. If a request fails, no file is written.
  absl::StatusOr<uint64_t> ExportBundle(const std::string& path, const RequestSet& set,
                                        FailureCallback on_failure) const;
  // Goes on past an entry that the server refuses.
  absl::StatusOr<Imported> ImportBundle(const std::string& path, FailureCallback on_failure) const;

 private:
  const Client& client_;
  RetryingConnection& connection_;
};

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_ADMIN_H_
