#include "server/telemetry/metered_store.h"

#include "absl/log/log.h"

namespace opkiln {
namespace {

class MeteredStore final : public Store {
 public:
  MeteredStore(Store& store, Metrics& metrics) : store_(store), metrics_(metrics) {}

  absl::StatusOr<Blob> Get(std::string_view key) override {
    absl::StatusOr<Blob> blob = store_.Get(key);
    Note(CacheOperation::kRead, blob.status());
    return blob;
  }

  absl::StatusOr<Blob> GetByDigest(std::string_view digest) override {
    absl::StatusOr<Blob> blob = store_.GetByDigest(digest);
    Note(CacheOperation::kRead, blob.status());
    return blob;
  }

  absl::Status Put(std::string_view key, const Blob& blob) override {
    absl::Status status = store_.Put(key, blob);
    Note(CacheOperation::kWrite, status);
    return status;
  }

  void Touch(std::string_view key) override { store_.Touch(key); }

 private:
  void Note(CacheOperation operation, const absl::Status& status) {
    if (status.ok() || absl::IsNotFound(status)) return;
    metrics_.CountCacheError(operation);
    LOG_EVERY_N_SEC(ERROR, 10) << status.message();  // A full disk fails every write.
  }

  Store& store_;
  Metrics& metrics_;
};

}  // namespace

std::unique_ptr<Store> MeterStore(Store& store, Metrics& metrics) {
  return std::make_unique<MeteredStore>(store, metrics);
}

}  // namespace opkiln
