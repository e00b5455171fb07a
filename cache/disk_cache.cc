#include "cache/disk_cache.h"

#include "base/status_macros.h"

namespace opkiln {

constexpr absl::Duration kMaintenanceInterval = absl::Seconds(1);

absl::StatusOr<std::unique_ptr<DiskCache>> DiskCache::Open(const std::filesystem::path& folder,
                                                           uint64_t max_bytes, const Clock& clock) {
  OPKILN_ASSIGN_OR_RETURN(auto claimed, CacheFolder::Claim(folder, max_bytes));
  auto cache = std::make_unique<DiskCache>(std::move(claimed), clock);
  // Two servers that start at once over NFS both get this far.
  if (absl::Status fault = cache->recovering_.fault(); absl::IsFailedPrecondition(fault))
    return fault;
  return cache;
}

DiskCache::DiskCache(std::unique_ptr<CacheFolder> folder, const Clock& clock)
    : folder_(std::move(folder)),
      recovering_(*folder_, clock),
      evicting_(recovering_, *folder_, clock),
      throttling_(evicting_, *folder_, clock,
                  {.request_round = [this] { maintenance_.Wake(); },
                   .fault = [this] { return recovering_.fault(); }}),
      maintenance_(clock, kMaintenanceInterval, [this] {
        folder_->MeasureDisk();
        recovering_.Recover();
        evicting_.Trim();
        throttling_.EndRound();
      }) {}

DiskUsage DiskCache::Usage() {
  DiskUsage usage = {.bytes = folder_->MeasureBytes(),
                     .max_bytes = folder_->max_bytes(),
                     .usable_bytes = folder_->usable_bytes(),
                     .evictions = evicting_.evictions(),
                     .corruptions = recovering_.corruptions(),
                     .removals = recovering_.removals(),
                     .problem = recovering_.fault()};
  usage.problem.Update(throttling_.problem());
  const auto count = [&](Database& database) {
    usage.keys = database.KeyCount();
    usage.blobs = database.BlobCount();
    return absl::OkStatus();
  };
  recovering_.WithDatabase(count).IgnoreError();
  return usage;
}

}  // namespace opkiln
