// A content-addressed store: keys name digests, and digests name bytes.

#ifndef OPKILN_CACHE_STORE_H_
#define OPKILN_CACHE_STORE_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace opkiln {

struct Blob {
  std::string digest;  // Sha256Hex(bytes).
  std::string bytes;
  absl::Duration cost;  // Its compile time, which each hit saves.
};

// Thread-safe. A read gives NOT_FOUND for what is absent, and never bytes that do not match their
// digest: a damaged entry gives DATA_LOSS and is dropped. Any other error is the storage's own.
class Store {
 public:
  virtual ~Store() = default;

  virtual absl::StatusOr<Blob> Get(std::string_view key) = 0;
  virtual absl::StatusOr<Blob> GetByDigest(std::string_view digest) = 0;
  // Once this returns, the entry outlives the process, though perhaps not a power cut.
  virtual absl::Status Put(std::string_view key, const Blob& blob) = 0;
  // Records a use of a key that a layer above has served. Cheap.
  virtual void Touch(std::string_view key) = 0;
};

// Passes every call to the store below, which must outlive it. A policy overrides what it changes.
class StoreWrapper : public Store {
 public:
  explicit StoreWrapper(Store& below) : below_(below) {}

  absl::StatusOr<Blob> Get(std::string_view key) override { return below_.Get(key); }
  absl::StatusOr<Blob> GetByDigest(std::string_view digest) override {
    return below_.GetByDigest(digest);
  }
  absl::Status Put(std::string_view key, const Blob& blob) override {
    return below_.Put(key, blob);
  }
  void Touch(std::string_view key) override { below_.Touch(key); }

 protected:
  Store& below_;
};

}  // namespace opkiln

#endif  // OPKILN_CACHE_STORE_H_
