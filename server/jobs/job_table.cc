#include "server/jobs/job_table.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "server/jobs/wire_error.h"
#include "server/telemetry/job_metrics.h"

namespace opkiln {
namespace {

constexpr size_t kMaxProcesses = 20'000;
constexpr int kMaxListedJobs = 1000;
constexpr int kMaxKeys = 1000;
constexpr size_t kMaxJobNameBytes = 200;
// Four times the pause between a running process's reports.
constexpr absl::Duration kSilence = absl::Minutes(1);

void AddCounts(const v1::JobCounts& more, v1::JobCounts& sum) {
  sum.set_local_hits(sum.local_hits() + more.local_hits());
  sum.set_hits(sum.hits() + more.hits());
  sum.set_compiles(sum.compiles() + more.compiles());
  sum.set_failures(sum.failures() + more.failures());
  sum.set_seconds_waited(sum.seconds_waited() + more.seconds_waited());
}

void AddFusion(const v1::Fusion& more, v1::Fusion& sum) {
  sum.set_regions(sum.regions() + more.regions());
  sum.set_unfused_regions(sum.unfused_regions() + more.unfused_regions());
  sum.set_fused_nodes(sum.fused_nodes() + more.fused_nodes());
  sum.set_nodes_without_kernel(sum.nodes_without_kernel() + more.nodes_without_kernel());
  sum.set_nodes_of_refused_launches(sum.nodes_of_refused_launches() +
                                    more.nodes_of_refused_launches());
  sum.set_nodes_of_untraced_graphs(sum.nodes_of_untraced_graphs() +
                                   more.nodes_of_untraced_graphs());
  sum.set_unsupported_nodes(sum.unsupported_nodes() + more.unsupported_nodes());
}

}  // namespace

std::string JobTable::Printable(std::string_view name) {
  return ToValidText(name, kMaxJobNameBytes);
}

absl::Status JobTable::Add(const std::string& user, const v1::ReportJobRequest& report) {
  const double waited = report.counts().seconds_waited();
  if (!std::isfinite(waited) || waited < 0)
    return absl::InvalidArgumentError("seconds_waited is negative, or not a number");
  if (report.local_keys_size() + report.hit_keys_size() > kMaxKeys)
    return absl::InvalidArgumentError(absl::StrCat("a report has at most ", kMaxKeys, " keys"));
  const absl::Duration saved_locally = CompileTimeOf(report.local_keys());
  const absl::Duration saved = saved_locally + CompileTimeOf(report.hit_keys());

  const absl::MutexLock lock(mutex_);
  Process& process = FindOrAdd(user, report);
  if (report.sequence() <= process.sequence) return absl::OkStatus();
  process.sequence = report.sequence();
  process.silent_at = report.has_ended() ? absl::InfinitePast() : clock_.Now() + kSilence;
  process.fusion.Clear();
  AddFusion(report.fusion(), process.fusion);  // A copy would keep unknown fields, of any size.
  v1::JobSummary& job = *process.job;
  job.set_last_report(absl::ToUnixSeconds(clock_.Now()));
  job.set_seconds_saved(job.seconds_saved() + absl::ToDoubleSeconds(saved));
  AddCounts(report.counts(), *job.mutable_counts());
  metrics_.CountTimeSaved(saved_locally);  // A hit on a server was counted there.
  metrics_.jobs().Count(job.user(), report.counts(), saved);
  return absl::OkStatus();
}

JobTable::Process& JobTable::FindOrAdd(const std::string& user,
                                       const v1::ReportJobRequest& report) {
  const std::pair id(user, report.process());
  if (const auto known = by_id_.find(id); known != by_id_.end()) {
    processes_.splice(processes_.begin(), processes_, known->second);
    return processes_.front();
  }
  const absl::Time now = clock_.Now();
  auto job = std::make_shared<v1::JobSummary>();
  job->set_name(Printable(report.name()));
  job->set_user(Printable(user));
  job->set_started(absl::ToUnixSeconds(now));
  const auto other_rank = std::ranges::find_if(processes_, [&](const Process& other) {
    return other.silent_at > now && other.id.first == user && other.job->name() == job->name();
  });
  if (other_rank != processes_.end()) job = other_rank->job;
  job->set_processes(job->processes() + 1);
  processes_.push_front({.id = id, .job = std::move(job)});
  by_id_[id] = processes_.begin();
  if (processes_.size() > kMaxProcesses) {
    by_id_.erase(processes_.back().id);
    processes_.pop_back();
  }
  return processes_.front();
}

absl::Duration JobTable::CompileTimeOf(
    const google::protobuf::RepeatedPtrField<std::string>& keys) const {
  absl::Duration total;
  for (const std::string& key : keys) {
    if (const absl::StatusOr<Blob> blob = store_.Get(key); blob.ok()) total += blob->cost;
  }
  return total;
}

v1::ListJobsResponse JobTable::List() const {
  v1::ListJobsResponse list;
  absl::flat_hash_map<const v1::JobSummary*, v1::JobSummary*> listed;
  const absl::Time now = clock_.Now();
  const absl::MutexLock lock(mutex_);
  for (const Process& process : processes_) {
    v1::JobSummary*& job = listed[process.job.get()];
    if (job == nullptr && list.jobs_size() == kMaxListedJobs) continue;
    if (job == nullptr) job = &(*list.add_jobs() = *process.job);
    if (process.silent_at > now) job->set_running_processes(job->running_processes() + 1);
    AddFusion(process.fusion, *job->mutable_fusion());
  }
  return list;
}

std::map<std::string, v1::Fusion> JobTable::FusionByUser() const {
  std::map<std::string, v1::Fusion> sums;
  const absl::Time now = clock_.Now();
  const absl::MutexLock lock(mutex_);
  for (const Process& process : processes_) {
    if (process.silent_at > now) AddFusion(process.fusion, sums[process.job->user()]);
  }
  return sums;
}

}  // namespace opkiln
