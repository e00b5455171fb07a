// The command `cache`.

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "cli/command.h"
#include "cli/graph_files.h"
#include "cli/report.h"
#include "client/admin.h"

namespace opkiln::cli {
namespace {

struct PinOptions : OptionGroups<GraphSetOptions, ReportOptions> {
  std::string label;
};

absl::Status CacheStats(const client::Client& client, const ReportOptions& options) {
  OPKILN_ASSIGN_OR_RETURN(const v1::GetStatusResponse status, client.GetStatus());
  const v1::GetStatusResponse::Cache& cache = status.cache();
  std::vector<Record> pins;
  for (const v1::PinnedSet& set : cache.pins())
    pins.push_back(
        {{{"label", set.label()}, {"requests", set.requests()}, {"missing", set.missing()}}});
  PrintReport({{"directory", cache.directory()},
               {"bytes", cache.bytes()},
               {"max_bytes", cache.max_bytes()},
               {"usable_bytes", cache.usable_bytes()},
               {"keys", cache.keys()},
               {"artifacts", cache.artifacts()},
               {"evictions", cache.evictions()},
               {"corruptions", cache.corruptions()},
               {"errors", cache.errors()},
               {"problem", cache.problem()},
               {"pins", pins}},
              options.json);
  return absl::OkStatus();
}

absl::Status CacheVerify(const client::Client& client, const ReportOptions& options) {
  OPKILN_ASSIGN_OR_RETURN(const v1::VerifyResponse found, client::Admin(client).Verify());
  const std::vector<std::string> pins(found.damaged_pins().begin(), found.damaged_pins().end());
  PrintReport({{"checked", found.checked()},
               {"damaged", found.damaged()},
               {"repaired", found.repaired()},
               {"damaged_pins", pins}},
              options.json);
  if (!pins.empty())
    return absl::DataLossError(
        "a pinned set's file was damaged; if `opkiln status` lists it as a problem, pin it again");
  if (found.damaged() == 0 && !found.repaired()) return absl::OkStatus();
  return absl::DataLossError("the cache was damaged; what was lost is compiled again when needed");
}

absl::Status CachePurge(const client::Client& client, const ReportOptions& options) {
  OPKILN_ASSIGN_OR_RETURN(const v1::PurgeResponse purged, client::Admin(client).Purge());
  PrintReport({{"removed", purged.removed()}}, options.json);
  return absl::OkStatus();
}

absl::Status CachePin(const client::Client& client, const PinOptions& options) {
  OPKILN_ASSIGN_OR_RETURN(const GraphFiles files, ReadGraphFiles(options.paths));
  // A warm-up first, since it names every bad file.
  Failures failures;
  for (const std::string& target : options.targets) {
    OPKILN_RETURN_IF_ERROR(client.CompileBatch(
        files.sources,
        {.target = target, .omit_artifact = true, .tile = options.tile, .warm_up = true},
        [&](size_t index, const absl::StatusOr<client::CompiledKernel>& kernel) {
          if (!kernel.ok()) failures.Add(files.names[index], kernel.status());
        }));
  }
  if (failures.count() > 0)
    return absl::AbortedError(
        absl::StrFormat("%d failed, so nothing was pinned", failures.count()));
  OPKILN_ASSIGN_OR_RETURN(
      const v1::PinnedSet set,
      client::Admin(client).Pin(options.label, {files.sources, options.targets, options.tile}));
  PrintReport({{"label", set.label()}, {"requests", set.requests()}}, options.json);
  return absl::OkStatus();
}

absl::Status CacheUnpin(const client::Client& client, const std::string& label) {
  return client::Admin(client).Unpin(label);
}

}  // namespace

void DefineCacheStats(Command& command) { command.Runs(CacheStats).AddTo(command); }
void DefineCacheVerify(Command& command) { command.Runs(CacheVerify).AddTo(command); }
void DefineCachePurge(Command& command) { command.Runs(CachePurge).AddTo(command); }

void DefineCachePin(Command& command) {
  PinOptions& options = command.Runs(CachePin);
  command.Add({{"LABEL", &options.label, "The set to make or replace", "", /*is_required=*/true}});
  options.AddTo(command);
}

void DefineCacheUnpin(Command& command) {
  command.Add({{"LABEL", &command.Runs(CacheUnpin), "", "", /*is_required=*/true}});
}

}  // namespace opkiln::cli
