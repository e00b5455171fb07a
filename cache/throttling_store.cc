#include "cache/throttling_store.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace opkiln {
namespace {

constexpr absl::Duration kLongestWaitForRoom = absl::Seconds(10);
constexpr uint64_t kLogBytesPerEntry = 256;

absl::Status Full() {
  return absl::ResourceExhaustedError(
      "cache: pinned kernels or other files fill --cache-size or the disk");
}

}  // namespace

absl::Status ThrottlingStore::Put(std::string_view key, const Blob& blob) {
  OPKILN_RETURN_IF_ERROR(Reserve(blob.bytes.size() + kLogBytesPerEntry));
  return below_.Put(key, blob);
}

absl::Status ThrottlingStore::Reserve(uint64_t bytes) {
  if (folder_.ShareOfBound(bytes) > kFullAt - kEvictAt) {
    return absl::OutOfRangeError(absl::StrCat("cache: an artifact of ", bytes,
                                              " bytes is too large for --cache-size or the disk"));
  }
  const absl::MutexLock lock(mutex_);
  const auto fullness = [&] {
    return folder_.ShareOfBound(measured_bytes_ + added_bytes_ + bytes);
  };
  const absl::Time deadline = clock_.Now() + kLongestWaitForRoom;
  for (const uint64_t first = rounds_;;) {
    OPKILN_RETURN_IF_ERROR(hooks_.fault());
    if (fullness() <= kFullAt) break;
    // The first round may have begun before the folder was full, so only the second is proof.
    if (rounds_ >= first + 2 && folder_.ShareOfBound(measured_bytes_ + bytes) > kFullAt)
      is_full_ = true;
    if (is_full_) return Full();
    hooks_.request_round();
    const auto has_ended = [this, round = rounds_] { return rounds_ > round; };
    if (!clock_.Await(mutex_, absl::Condition(&has_ended), deadline))
      return absl::UnavailableError("cache: eviction does not keep up with the writes");
  }
  if (fullness() > kWakeAt) hooks_.request_round();
  added_bytes_ += bytes;
  return absl::OkStatus();
}

void ThrottlingStore::EndRound() {
  const uint64_t bytes = folder_.MeasureBytes();
  const absl::MutexLock lock(mutex_);
  measured_bytes_ = bytes;
  added_bytes_ = 0;
  if (folder_.ShareOfBound(bytes) < kEvictAt) is_full_ = false;
  ++rounds_;
}

absl::Status ThrottlingStore::problem() const {
  const absl::MutexLock lock(mutex_);
  return is_full_ ? Full() : absl::OkStatus();
}

}  // namespace opkiln
