#include "server/metered_store.h"

#include <utility>

#include "absl/log/log.h"

namespace opkiln {
namespace {

class MeteredStore final : public Store {
 public:
  MeteredStore(std::unique_ptr<Store> store, Metrics& metrics)
      : store_(std::move(store)), metrics_(metrics) {}

  absl::StatusOr<Blob> Get(std::string_view key) override {
    absl::StatusOr<Blob> blob = store_->Get(key);
    Note(CacheOperation::kRead, blob.status());
    return blob;
  }

  absl::StatusOr<Blob> GetByDigest(std::string_view digest) override {
    absl::StatusOr<Blob> blob = store_->GetByDigest(digest);
    Note(CacheOperation::kRead, blob.status());
    return blob;
  }

  absl::Status Put(std::string_view key, const Blob& blob) override {
    absl::Status status = store_->Put(key, blob);
    Note(CacheOperation::kWrite, status);
    return status;
  }

  StoreUsage Usage() override { return store_->Usage(); }

 private:
  void Note(CacheOperation operation, const absl::Status& status) {
    if (status.ok() || absl::IsNotFound(status)) return;
    metrics_.CountCacheError(operation);
    LOG_EVERY_N_SEC(ERROR, 1) << status.message();  // A full disk fails every write.
  }

  const std::unique_ptr<Store> store_;
  Metrics& metrics_;
};

}  // namespace

std::unique_ptr<Store> MeterStore(std::unique_ptr<Store> store, Metrics& metrics) {
  return std::make_unique<MeteredStore>(std::move(store), metrics);
}

}  // namespace opkiln
