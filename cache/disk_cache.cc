#include "cache/disk_cache.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"

namespace opkiln {
namespace {

constexpr absl::Duration kUpkeepPause = absl::Seconds(1);
constexpr absl::Duration kLongestWaitForRoom = absl::Seconds(10);
constexpr absl::Duration kPauseAfterFutileEviction = absl::Minutes(10);
// As shares of the bound. An eviction rewrites what it keeps, so it frees a good part at once.
// Writes go on meanwhile up to kFullAt, and the rest is room for the tables being rewritten.
constexpr double kFullAt = 0.85;
constexpr double kWakeAt = 0.8;
constexpr double kEvictAt = 0.75;
constexpr double kEvictTo = 0.6;
constexpr uint64_t kLogBytesPerEntry = 256;

double Share(uint64_t part, uint64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

absl::Status Full() {
  return absl::ResourceExhaustedError("cache: pinned kernels or other files fill --cache-size");
}

}  // namespace

absl::StatusOr<std::unique_ptr<DiskCache>> DiskCache::Open(const std::filesystem::path& folder,
                                                           uint64_t max_bytes) {
  OPKILN_ASSIGN_OR_RETURN(CacheFolder claimed, CacheFolder::Claim(folder));
  return std::make_unique<DiskCache>(std::move(claimed), max_bytes);
}

DiskCache::DiskCache(CacheFolder folder, uint64_t max_bytes)
    : folder_(std::move(folder)),
      max_bytes_(max_bytes),
      database_(absl::UnavailableError("cache: the store is not open")) {
  const absl::MutexLock lock(upkeep_mutex_);
  Reopen(/*repairs=*/false).IgnoreError();
  upkeep_.emplace(kUpkeepPause, [this] { Maintain(); });
}

template <typename Call>
auto DiskCache::WithDatabase(Call call) {
  const absl::ReaderMutexLock lock(database_mutex_);
  return database_.ok() ? call(**database_) : database_.status();
}

DiskCache::~DiskCache() {
  upkeep_.reset();
  SaveUses().IgnoreError();
}

absl::StatusOr<Blob> DiskCache::Get(std::string_view key) {
  absl::StatusOr<Blob> blob = WithDatabase([&](Database& database) { return database.Get(key); });
  if (blob.ok()) Touch(key);
  return CountIfCorrupt(std::move(blob));
}

absl::StatusOr<Blob> DiskCache::GetByDigest(std::string_view digest) {
  return CountIfCorrupt(
      WithDatabase([&](Database& database) { return database.GetByDigest(digest); }));
}

absl::StatusOr<Blob> DiskCache::CountIfCorrupt(absl::StatusOr<Blob> blob) {
  if (absl::IsDataLoss(blob.status())) ++corruptions_;
  return blob;
}

absl::Status DiskCache::Put(std::string_view key, const Blob& blob) {
  OPKILN_RETURN_IF_ERROR(Reserve(blob.bytes.size() + kLogBytesPerEntry));
  return NoteFailure(WithDatabase([&](Database& database) { return database.Put(key, blob); }));
}

void DiskCache::Touch(std::string_view key) {
  const absl::Time now = absl::Now();
  const absl::MutexLock lock(mutex_);
  unsaved_uses_[key] = now;
}

absl::Status DiskCache::Reserve(uint64_t bytes) {
  if (Share(bytes, max_bytes_) > kFullAt - kEvictAt) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cache: an artifact of ", bytes, " bytes is too large for --cache-size"));
  }
  const absl::MutexLock lock(mutex_);
  const auto fullness = [&] { return Share(measured_bytes_ + added_bytes_ + bytes, max_bytes_); };
  const absl::Time deadline = absl::Now() + kLongestWaitForRoom;
  // The round that is under way may have measured before the folder was full.
  for (const uint64_t first = rounds_; problem_.ok() && fullness() > kFullAt;) {
    if (rounds_ >= first + 2 && Share(measured_bytes_ + bytes, max_bytes_) > kFullAt)
      is_full_ = true;
    if (is_full_) return Full();
    upkeep_->Wake();
    const auto has_ended = [this, round = rounds_] { return rounds_ > round; };
    if (!mutex_.AwaitWithDeadline(absl::Condition(&has_ended), deadline))
      return absl::UnavailableError("cache: eviction does not keep up with the writes");
  }
  OPKILN_RETURN_IF_ERROR(problem_);
  if (fullness() > kWakeAt) upkeep_->Wake();
  added_bytes_ += bytes;
  return absl::OkStatus();
}

absl::Status DiskCache::NoteFailure(absl::Status status) {
  const absl::MutexLock lock(mutex_);
  problem_.Update(status);
  return status;
}

void DiskCache::SetPinned(KeySet keys) {
  const absl::MutexLock lock(upkeep_mutex_);
  pinned_ = std::move(keys);
  futile_below_ = 0;
}

absl::StatusOr<uint64_t> DiskCache::Purge() {
  const absl::MutexLock lock(upkeep_mutex_);
  if (!pinned_) return absl::FailedPreconditionError("cache: the pinned keys are not known yet");
  uint64_t removed = 0;
  OPKILN_RETURN_IF_ERROR(NoteFailure(
      WithDatabase([&](Database& database) { return database.Evict(0, *pinned_, removed); })));
  return removed;
}

absl::StatusOr<Verification> DiskCache::Verify(absl::FunctionRef<bool()> is_cancelled) {
  Verification found;
  absl::Status whole = WithDatabase([&](Database& database) {
    return database.Verify(is_cancelled, found.checked, found.damaged);
  });
  corruptions_ += found.damaged;
  if (absl::IsCancelled(whole)) return whole;
  found.repaired = !whole.ok();
  const absl::MutexLock lock(upkeep_mutex_);
  if (found.repaired) OPKILN_RETURN_IF_ERROR(Reopen(/*repairs=*/true));
  return found;
}

DiskUsage DiskCache::Usage() {
  DiskUsage usage = {.bytes = folder_.MeasureBytes(),
                     .max_bytes = max_bytes_,
                     .evictions = evictions_,
                     .corruptions = corruptions_};
  WithDatabase([&](Database& database) {
    usage.keys = database.KeyCount();
    usage.blobs = database.BlobCount();
    return absl::OkStatus();
  }).IgnoreError();
  const absl::MutexLock lock(mutex_);
  usage.problem = problem_;
  if (is_full_) usage.problem.Update(Full());
  return usage;
}

void DiskCache::Maintain() {
  const absl::MutexLock upkeep(upkeep_mutex_);
  Recover();
  if (NoteFailure(SaveUses()).ok()) NoteFailure(Trim()).IgnoreError();
  const uint64_t bytes = folder_.MeasureBytes();
  const absl::MutexLock lock(mutex_);
  measured_bytes_ = bytes;
  added_bytes_ = 0;
  if (Share(bytes, max_bytes_) < kEvictAt) is_full_ = false;
  ++rounds_;
}

// After a failed write, RocksDB takes no more until it has been opened again.
void DiskCache::Recover() {
  absl::ReleasableMutexLock lock(mutex_);
  const absl::Status problem = problem_;
  lock.Release();
  if (!problem.ok()) Reopen(/*repairs=*/absl::IsDataLoss(problem)).IgnoreError();
}

absl::Status DiskCache::Reopen(bool repairs) {
  // While the disk takes nothing, the database that is open still serves reads.
  absl::Status status = folder_.PrepareToWrite();
  if (status.ok()) {
    const absl::MutexLock lock(database_mutex_);
    database_ = absl::UnavailableError("cache: the store is not open");
    if (repairs) {
      ++corruptions_;
      status = Database::Repair(folder_.database(), max_bytes_);
    }
    uint64_t damaged_logs = 0;
    auto opened = Database::Open(folder_.database(), max_bytes_, damaged_logs);
    corruptions_ += damaged_logs;
    status.Update(opened.status());
    if (opened.ok()) database_ = std::move(opened);
  }
  if (!status.ok() && !absl::IsDataLoss(status)) OpenToRead();
  // Never DATA_LOSS, so that a database which does not open is left as it is.
  if (!status.ok()) status = absl::UnavailableError(status.message());
  const absl::MutexLock lock(mutex_);
  return problem_ = status;
}

void DiskCache::OpenToRead() {
  if (WithDatabase([](Database& /*database*/) { return absl::OkStatus(); }).ok()) return;
  auto opened = Database::OpenToRead(folder_.database(), max_bytes_);
  const absl::MutexLock lock(database_mutex_);
  if (opened.ok()) database_ = std::move(opened);
}

absl::Status DiskCache::SaveUses() {
  absl::ReleasableMutexLock lock(mutex_);
  const UseTimes uses = std::exchange(unsaved_uses_, {});
  lock.Release();
  return WithDatabase([&](Database& database) { return database.SaveUseTimes(uses); });
}

absl::Status DiskCache::Trim() {
  const auto fullness = [&] { return Share(folder_.MeasureBytes(), max_bytes_); };
  const double now_full = fullness();
  futile_below_ =
      absl::Now() < futile_until_ ? std::min(futile_below_, now_full + kWakeAt - kEvictAt) : 0;
  if (!pinned_ || now_full < std::max(kEvictAt, futile_below_)) return absl::OkStatus();
  return WithDatabase([&](Database& database) {
    OPKILN_RETURN_IF_ERROR(database.Flush());
    if (fullness() < kEvictAt) return absl::OkStatus();
    // Files that are about to go anyway must not cost any entry its place.
    const double lasting = Share(folder_.MeasureLiveBytes(database.LiveTables()), max_bytes_);
    uint64_t evicted = 0;
    absl::Status status = database.Evict(kEvictTo / std::max(lasting, kEvictTo), *pinned_, evicted);
    evictions_ += evicted;
    futile_below_ = status.ok() && evicted == 0 ? fullness() + (kWakeAt - kEvictAt) : 0;
    futile_until_ = absl::Now() + kPauseAfterFutileEviction;
    return status;
  });
}

}  // namespace opkiln
