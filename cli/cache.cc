// The commands `cache` and `bundle`.

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "cli/commands.h"
#include "cli/graph_files.h"
#include "cli/report.h"
#include "client/admin.h"

namespace opkiln::cli {

absl::Status CacheStatsCommand(const client::Client& client, const Flags& flags) {
  OPKILN_ASSIGN_OR_RETURN(const v1::GetStatusResponse status, client.GetStatus());
  const v1::GetStatusResponse::Cache& cache = status.cache();
  std::vector<Record> pins;
  for (const v1::PinnedSet& set : cache.pins())
    pins.push_back(
        {{{"label", set.label()}, {"requests", set.requests()}, {"missing", set.missing()}}});
  PrintReport({{"directory", cache.directory()},
               {"bytes", cache.bytes()},
               {"max_bytes", cache.max_bytes()},
               {"keys", cache.keys()},
               {"artifacts", cache.artifacts()},
               {"evictions", cache.evictions()},
               {"corruptions", cache.corruptions()},
               {"errors", cache.errors()},
               {"problem", cache.problem()},
               {"pins", pins}},
              flags.json);
  return absl::OkStatus();
}

absl::Status CacheVerifyCommand(const client::Client& client, const Flags& flags) {
  OPKILN_ASSIGN_OR_RETURN(const v1::VerifyResponse found, client::Admin(client).Verify());
  PrintReport(
      {{"checked", found.checked()}, {"damaged", found.damaged()}, {"repaired", found.repaired()}},
      flags.json);
  if (found.damaged() == 0 && !found.repaired()) return absl::OkStatus();
  return absl::DataLossError("the cache was damaged; what was lost is compiled again when needed");
}

absl::Status CachePurgeCommand(const client::Client& client, const Flags& flags) {
  OPKILN_ASSIGN_OR_RETURN(const v1::PurgeResponse purged, client::Admin(client).Purge());
  PrintReport({{"removed", purged.removed()}}, flags.json);
  return absl::OkStatus();
}

absl::Status CachePinCommand(const client::Client& client, const Flags& flags) {
  OPKILN_ASSIGN_OR_RETURN(const GraphFiles files, ReadGraphFiles(flags.paths));
  // A warm-up first, since it names every bad file.
  Failures failures;
  for (const std::string& target : flags.targets) {
    OPKILN_RETURN_IF_ERROR(client.CompileBatch(
        files.sources,
        {.target = target, .omit_artifact = true, .tile = flags.tile, .warm_up = true},
        [&](size_t index, const absl::StatusOr<client::CompiledKernel>& kernel) {
          if (!kernel.ok()) failures.Add(files.names[index], kernel.status());
        }));
  }
  if (failures.count() > 0)
    return absl::AbortedError(
        absl::StrFormat("%d failed, so nothing was pinned", failures.count()));
  OPKILN_ASSIGN_OR_RETURN(
      const v1::PinnedSet set,
      client::Admin(client).Pin(flags.label, {files.sources, flags.targets, flags.tile}));
  PrintReport({{"label", set.label()}, {"requests", set.requests()}}, flags.json);
  return absl::OkStatus();
}

absl::Status CacheUnpinCommand(const client::Client& client, const Flags& flags) {
  return client::Admin(client).Unpin(flags.label);
}

absl::Status BundleExportCommand(const client::Client& client, const Flags& flags) {
  OPKILN_ASSIGN_OR_RETURN(const GraphFiles files, ReadGraphFiles(flags.paths));
  Failures failures;
  OPKILN_ASSIGN_OR_RETURN(const uint64_t entries,
                          client::Admin(client).ExportBundle(
                              flags.bundle_path, {files.sources, flags.targets, flags.tile},
                              [&](size_t index, const absl::Status& error) {
                                failures.Add(files.names[index], error);
                              }));
  PrintReport({{"exported", entries}}, flags.json);
  return absl::OkStatus();
}

absl::Status BundleImportCommand(const client::Client& client, const Flags& flags) {
  Failures failures;
  const auto on_failure = [&](size_t index, const absl::Status& error) {
    failures.Add(absl::StrFormat("%s, entry %d", flags.bundle_path, index + 1), error);
  };
  OPKILN_ASSIGN_OR_RETURN(const client::Admin::Imported counts,
                          client::Admin(client).ImportBundle(flags.bundle_path, on_failure));
  PrintReport({{"imported", counts.imported},
               {"rebuilt", counts.rebuilt},
               {"cached", counts.cached},
               {"failed", failures.count()}},
              flags.json);
  if (failures.count() == 0) return absl::OkStatus();
  return absl::UnknownError(absl::StrFormat("%d failed", failures.count()));
}

}  // namespace opkiln::cli
