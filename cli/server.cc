// The commands `status`, `start` and `stop`.

#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "cli/command.h"
#include "cli/report.h"
#include "opkiln/v1/service.pb.h"

namespace opkiln::cli {
namespace {

absl::Status PrintStatus(const client::Client& client, const ReportOptions& options) {
  OPKILN_ASSIGN_OR_RETURN(const v1::GetStatusResponse status, client.GetStatus());
  const v1::GetStatusResponse::Requests& requests = status.requests();
  const uint64_t reused = requests.hits() + requests.merged() + requests.local_hits();
  const v1::GetStatusResponse::Requests& warm_up = status.warm_up_requests();
  uint64_t pinned_missing = 0;
  for (const v1::PinnedSet& set : status.cache().pins()) pinned_missing += set.missing();
  std::vector<Record> problems;
  for (const v1::GetStatusResponse::Problem& problem : status.problems())
    problems.push_back({{{"kind", problem.kind()}, {"message", problem.message()}}});
  PrintReport(
      {{"ready", status.is_ready()},
       {"problems", problems},
       {"fingerprint", status.fingerprint()},
       {"assembler", status.assembler()},
       {"abi_version", uint64_t{status.abi_version()}},
       {"targets", std::vector<std::string>(status.targets().begin(), status.targets().end())},
       {"pid", static_cast<uint64_t>(status.pid())},
       {"uptime_seconds", static_cast<uint64_t>(status.uptime_seconds())},
       {"workers", uint64_t{status.workers().configured()}},
       {"workers_up", static_cast<uint64_t>(status.workers().pids_size())},
       {"workers_busy", uint64_t{status.workers().busy()}},
       {"worker_restarts", status.workers().restarts()},
       {"queue_connected", status.cluster().is_connected()},
       {"queue_workers", uint64_t{status.cluster().workers()}},
       {"queued_jobs", uint64_t{status.workers().queued_jobs()}},
       {"queued_warm_up_jobs", uint64_t{status.workers().queued_warm_up_jobs()}},
       {"queue_size", uint64_t{status.workers().queue_size()}},
       {"compiles", status.compiles()},
       {"hits", status.requests().hits()},
       {"misses", status.requests().misses()},
       {"merged", status.requests().merged()},
       {"failed", status.requests().failed()},
       {"local_hits", requests.local_hits()},
       {"hit_rate", static_cast<double>(reused) /
                        static_cast<double>(std::max<uint64_t>(reused + requests.misses(), 1))},
       {"seconds_saved", status.seconds_saved()},
       {"warm_up_hits", warm_up.hits() + warm_up.merged()},
       {"warm_up_misses", warm_up.misses()},
       {"warm_up_failed", warm_up.failed()},
       {"cache_directory", status.cache().directory()},
       {"cache_keys", status.cache().keys()},
       {"cache_artifacts", status.cache().artifacts()},
       {"cache_bytes", status.cache().bytes()},
       {"cache_max_bytes", status.cache().max_bytes()},
       {"cache_usable_bytes", status.cache().usable_bytes()},
       {"cache_removals", status.cache().removals()},
       {"cache_evictions", status.cache().evictions()},
       {"cache_corruptions", status.cache().corruptions()},
       {"cache_errors", status.cache().errors()},
       {"cache_problem", status.cache().problem()},
       {"pinned_missing", pinned_missing}},
      options.json);
  return absl::OkStatus();
}

}  // namespace

void DefineStatus(Command& command) { command.Runs(PrintStatus).AddTo(command); }

void DefineStart(Command& command) {
  command.run = [](const client::Client& client) -> absl::Status {
    OPKILN_ASSIGN_OR_RETURN(const std::string address, client.StartServer());
    absl::PrintF("%s\n", address);
    return absl::OkStatus();
  };
}

void DefineStop(Command& command) { command.run = &client::Client::StopServer; }

}  // namespace opkiln::cli
