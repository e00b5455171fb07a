#include "base/status_macros.h"
#include "client/cli/commands.h"
#include "client/cli/report.h"
#include "opkiln/v1/service.pb.h"

namespace opkiln::cli {

absl::Status StatusCommand(const client::Client& client, const Flags& flags) {
  OPKILN_ASSIGN_OR_RETURN(const v1::GetStatusResponse status, client.GetStatus());
  PrintReport(
      {{"fingerprint", status.fingerprint()},
       {"abi_version", uint64_t{status.abi_version()}},
       {"targets", std::vector<std::string>(status.targets().begin(), status.targets().end())},
       {"pid", static_cast<uint64_t>(status.pid())},
       {"uptime_seconds", static_cast<uint64_t>(status.uptime_seconds())},
       {"workers", uint64_t{status.workers().configured()}},
       {"workers_busy", uint64_t{status.workers().busy()}},
       {"worker_restarts", status.workers().restarts()},
       {"queued_jobs", uint64_t{status.workers().queued_jobs()}},
       {"compiles", status.compiles()},
       {"hits", status.requests().hits()},
       {"misses", status.requests().misses()},
       {"merged", status.requests().merged()},
       {"failed", status.requests().failed()},
       {"cache_directory", status.cache().directory()},
       {"cache_keys", status.cache().keys()},
       {"cache_artifacts", status.cache().artifacts()},
       {"cache_bytes", status.cache().bytes()},
       {"cache_errors", status.cache().errors()}},
      flags.json);
  return absl::OkStatus();
}

}  // namespace opkiln::cli
