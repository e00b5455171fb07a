#ifndef OPKILN_SERVER_TELEMETRY_METERED_STORE_H_
#define OPKILN_SERVER_TELEMETRY_METERED_STORE_H_

#include <string_view>

#include "absl/log/log.h"
#include "cache/store.h"
#include "server/telemetry/metrics.h"

namespace opkiln {

// Counts and logs the errors of the store below, and passes them on.
class MeteredStore final : public StoreWrapper {
 public:
  MeteredStore(Store& below, Metrics& metrics) : StoreWrapper(below), metrics_(metrics) {}

  absl::StatusOr<Blob> Get(std::string_view key) override { return CountRead(below_.Get(key)); }
  absl::StatusOr<Blob> GetByDigest(std::string_view digest) override {
    return CountRead(below_.GetByDigest(digest));
  }
  absl::Status Put(std::string_view key, const Blob& blob) override {
    absl::Status status = below_.Put(key, blob);
    Count(CacheOperation::kWrite, status);
    return status;
  }

 private:
  absl::StatusOr<Blob> CountRead(absl::StatusOr<Blob> blob) {
    Count(CacheOperation::kRead, blob.status());
    return blob;
  }

  void Count(CacheOperation operation, const absl::Status& status) {
    if (status.ok() || absl::IsNotFound(status)) return;
    metrics_.CountCacheError(operation);
    LOG_EVERY_N_SEC(ERROR, 10) << status.message();  // A full disk fails every write.
  }

  Metrics& metrics_;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_TELEMETRY_METERED_STORE_H_
