#include "server/status_monitor.h"

#include <utility>

#include "server/telemetry/job_metrics.h"
#include "server/telemetry/log.h"

namespace opkiln {

void StatusMonitor::operator()() {
  const v1::GetStatusResponse status = parts_.handlers.GetStatus();
  parts_.metrics.UpdateFrom(status);
  parts_.metrics.jobs().SetFusion(parts_.handlers.jobs().FusionByUser());
  parts_.frontend.SetReady(status.is_ready());
  LogProblems(status);
  if (status.cache().removals() != removals_) {
    removals_ = status.cache().removals();
    Log(absl::LogSeverity::kError, "the cache's files were removed, and have been made again",
        {{"directory", status.cache().directory()}});
    parts_.pins.CheckSoon();
  }
  // It would keep the cache from a successor that clients can reach.
  if (parts_.frontend.HasLostSocket()) parts_.lifetime.RequestEnd();
}

void StatusMonitor::LogProblems(const v1::GetStatusResponse& status) {
  std::map<std::string, std::string> current;
  for (const v1::GetStatusResponse::Problem& problem : status.problems()) {
    current[problem.kind()] = problem.message();
    if (problems_.contains(problem.kind())) continue;
    Log(absl::LogSeverity::kError, "a problem has begun",
        {{"kind", problem.kind()}, {"error", problem.message()}});
  }
  for (const auto& [kind, message] : problems_) {
    if (!current.contains(kind))
      Log(absl::LogSeverity::kWarning, "a problem has ended", {{"kind", kind}, {"error", message}});
  }
  problems_ = std::move(current);
}

}  // namespace opkiln
