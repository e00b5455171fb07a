#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "base/status_macros.h"
#include "cli/command.h"
#include "cli/report.h"
#include "opkiln/v1/service.pb.h"

namespace opkiln::cli {
namespace {

std::string InUtc(int64_t seconds) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromUnixSeconds(seconds),
                          absl::UTCTimeZone());
}

Record Describe(const v1::JobSummary& job) {
  const v1::Fusion& fusion = job.fusion();
  uint64_t nodes = fusion.fused_nodes();
  std::vector<std::string> causes;
  for (const auto& [cause, count] :
       {std::pair("no_kernel", fusion.nodes_without_kernel()),
        std::pair("launch_refused", fusion.nodes_of_refused_launches()),
        std::pair("not_traced", fusion.nodes_of_untraced_graphs()),
        std::pair("unsupported", fusion.unsupported_nodes())}) {
    nodes += count;
    if (count > 0) causes.push_back(absl::StrCat(count, " ", cause));
  }
  return {{{"name", job.name()},
           {"user", job.user()},
           {"started", InUtc(job.started())},
           {"last_report", InUtc(job.last_report())},
           {"processes", uint64_t{job.processes()}},
           {"running", uint64_t{job.running_processes()}},
           {"local_hits", job.counts().local_hits()},
           {"hits", job.counts().hits()},
           {"compiles", job.counts().compiles()},
           {"failures", job.counts().failures()},
           {"seconds_waited", job.counts().seconds_waited()},
           {"seconds_saved", job.seconds_saved()},
           {"fused_nodes", fusion.fused_nodes()},
           {"nodes", nodes},
           {"unfused_regions", fusion.unfused_regions()},
           {"unfused_nodes", causes}}};
}

absl::Status ListJobs(const client::Client& client, const ReportOptions& options) {
  OPKILN_ASSIGN_OR_RETURN(const v1::ListJobsResponse list, client.ListJobs());
  std::vector<Record> jobs;
  for (const v1::JobSummary& job : list.jobs()) jobs.push_back(Describe(job));
  PrintTable("jobs", jobs, options.json);
  return absl::OkStatus();
}

}  // namespace

void DefineJobs(Command& command) { command.Runs(ListJobs).AddTo(command); }

}  // namespace opkiln::cli
