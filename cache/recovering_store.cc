#include "cache/recovering_store.h"

#include <utility>

#include "base/status_macros.h"

namespace opkiln {
namespace {

absl::Status NotOpen() { return absl::UnavailableError("cache: the store is not open"); }

}  // namespace

RecoveringStore::RecoveringStore(const CacheFolder& folder, const Clock& clock)
    : folder_(folder), clock_(clock), database_(NotOpen()) {
  const absl::MutexLock lock(maintenance_mutex_);
  Reopen(/*repairs=*/false).IgnoreError();
}

absl::StatusOr<Blob> RecoveringStore::Get(std::string_view key) {
  return CountIfCorrupt(WithDatabase([&](Database& database) { return database.Get(key); }));
}

absl::StatusOr<Blob> RecoveringStore::GetByDigest(std::string_view digest) {
  return CountIfCorrupt(
      WithDatabase([&](Database& database) { return database.GetByDigest(digest); }));
}

absl::Status RecoveringStore::Put(std::string_view key, const Blob& blob) {
  OPKILN_RETURN_IF_ERROR(fault());
  return RecordFault(
      WithDatabase([&](Database& database) { return database.Put(key, blob, clock_.Now()); }));
}

absl::Status RecoveringStore::Maintain(absl::FunctionRef<absl::Status(Database&)> work) {
  const absl::MutexLock lock(maintenance_mutex_);
  return RecordFault(WithDatabase(work));
}

void RecoveringStore::Recover() {
  const absl::MutexLock lock(maintenance_mutex_);
  if (const absl::Status cause = fault(); !cause.ok())
    Reopen(/*repairs=*/absl::IsDataLoss(cause)).IgnoreError();
}

absl::StatusOr<Verification> RecoveringStore::Verify(absl::FunctionRef<bool()> is_cancelled) {
  Verification found;
  absl::Status status = WithDatabase([&](Database& database) {
    return database.Verify(is_cancelled, found.checked, found.damaged);
  });
  corruptions_ += found.damaged;
  if (absl::IsCancelled(status)) return status;
  found.repaired = !status.ok();
  const absl::MutexLock lock(maintenance_mutex_);
  if (found.repaired) OPKILN_RETURN_IF_ERROR(Reopen(/*repairs=*/true));
  return found;
}

absl::Status RecoveringStore::fault() const {
  const absl::MutexLock lock(fault_mutex_);
  return fault_;
}

absl::StatusOr<Blob> RecoveringStore::CountIfCorrupt(absl::StatusOr<Blob> blob) {
  if (absl::IsDataLoss(blob.status())) ++corruptions_;
  return blob;
}

absl::Status RecoveringStore::RecordFault(absl::Status status) {
  const absl::MutexLock lock(fault_mutex_);
  fault_.Update(status);
  return status;
}

absl::Status RecoveringStore::Reopen(bool repairs) {
  // While the disk takes no writes, the open database stays, since it still serves reads.
  absl::Status status = folder_.PrepareToWrite();
  if (status.ok()) {
    const absl::MutexLock lock(database_mutex_);
    database_ = NotOpen();
    if (repairs) {
      ++corruptions_;
      status = Database::Repair(folder_.database(), folder_.max_bytes());
    }
    uint64_t damaged_logs = 0;
    auto opened = Database::Open(folder_.database(), folder_.max_bytes(), damaged_logs);
    corruptions_ += damaged_logs;
    status.Update(opened.status());
    if (opened.ok()) database_ = std::move(opened);
  }
  if (!status.ok() && !absl::IsDataLoss(status)) OpenReadOnlyIfClosed();
  // DATA_LOSS would make `Recover` repair it, but a database that does not open must be left alone.
  if (!status.ok()) status = absl::UnavailableError(status.message());
  const absl::MutexLock lock(fault_mutex_);
  fault_ = status;
  return status;
}

void RecoveringStore::OpenReadOnlyIfClosed() {
  if (WithDatabase([](Database& /*database*/) { return absl::OkStatus(); }).ok()) return;
  auto opened = Database::OpenToRead(folder_.database(), folder_.max_bytes());
  const absl::MutexLock lock(database_mutex_);
  if (opened.ok()) database_ = std::move(opened);
}

}  // namespace opkiln
