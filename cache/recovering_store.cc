#include "cache/recovering_store.h"

#include <cerrno>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "base/status_macros.h"

namespace opkiln {
namespace {

absl::Status NotOpen() { return absl::UnavailableError("cache: the store is not open"); }

}  // namespace

RecoveringStore::RecoveringStore(CacheFolder& folder, const Clock& clock)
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
  if (!folder_.IsClaimed() || (has_opened_ && !folder_.HasDatabase())) {
    // Removed files can be read while they are open.
    const Salvage salvage = ReadNewest(folder_.usable_bytes() / 2, {}).value_or(Salvage());
    if (Replace(salvage).ok()) ++removals_;
  } else if (const absl::Status cause = fault(); !cause.ok()) {
    Reopen(/*repairs=*/absl::IsDataLoss(cause)).IgnoreError();
  } else {
    RecordFault(folder_.WriteFormatIfAbsent()).IgnoreError();
  }
}

absl::StatusOr<uint64_t> RecoveringStore::Rebuild(uint64_t max_bytes, const KeySet& pinned) {
  const absl::MutexLock lock(maintenance_mutex_);
  OPKILN_ASSIGN_OR_RETURN(const Salvage salvage, ReadNewest(max_bytes, pinned));
  OPKILN_RETURN_IF_ERROR(Replace(salvage));
  return salvage.keys_left_out;
}

absl::StatusOr<Salvage> RecoveringStore::ReadNewest(uint64_t max_bytes, const KeySet& pinned) {
  return WithDatabase([&](Database& database) -> absl::StatusOr<Salvage> {
    return database.ReadNewest(max_bytes, pinned);
  });
}

absl::Status RecoveringStore::Replace(const Salvage& salvage) {
  {
    const absl::MutexLock lock(database_mutex_);
    database_ = NotOpen();
  }
  const absl::Status cleared = folder_.IsClaimed() ? folder_.RemoveDatabase() : folder_.Reclaim();
  if (!cleared.ok()) return SetFault(cleared);
  OPKILN_RETURN_IF_ERROR(Reopen(/*repairs=*/false));
  return RecordFault(WithDatabase([&](Database& database) -> absl::Status {
    for (const auto& [key, blob, last_use] : salvage.entries)
      OPKILN_RETURN_IF_ERROR(database.Put(key, blob, last_use));
    return absl::OkStatus();
  }));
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

// RocksDB passes the system's error on only as text.
bool RecoveringStore::is_out_of_space() const {
  const absl::Status cause = fault();
  return absl::StrContains(cause.message(), std::generic_category().message(ENOSPC)) ||
         absl::StrContains(cause.message(), std::generic_category().message(EDQUOT));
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

absl::Status RecoveringStore::SetFault(absl::Status status) {
  const absl::MutexLock lock(fault_mutex_);
  fault_ = status;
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
      status = Database::Repair(folder_.database(), folder_.usable_bytes());
    }
    uint64_t damaged_logs = 0;
    auto opened = Database::Open(folder_.database(), folder_.usable_bytes(), damaged_logs);
    corruptions_ += damaged_logs;
    status.Update(opened.status());
    if (absl::IsFailedPrecondition(opened.status())) return SetFault(opened.status());
    has_opened_ |= opened.ok();
    if (opened.ok()) database_ = std::move(opened);
  }
  if (!status.ok() && !absl::IsDataLoss(status)) OpenReadOnlyIfClosed();
  // DATA_LOSS would make `Recover` repair it, but a database that does not open must be left alone.
  return SetFault(status.ok() ? status : absl::UnavailableError(status.message()));
}

void RecoveringStore::OpenReadOnlyIfClosed() {
  if (WithDatabase([](Database& /*database*/) { return absl::OkStatus(); }).ok()) return;
  auto opened = Database::OpenToRead(folder_.database(), folder_.usable_bytes());
  const absl::MutexLock lock(database_mutex_);
  if (opened.ok()) database_ = std::move(opened);
}

}  // namespace opkiln
