#include "server/telemetry/job_metrics.h"

#include <array>
#include <utility>

namespace opkiln {
namespace {

constexpr size_t kMaxUserLabels = 64;

using NodeCount = uint64_t (v1::Fusion::*)() const;
constexpr auto kNodeStates = std::to_array<std::pair<const char*, NodeCount>>({
    {"fused", &v1::Fusion::fused_nodes},
    {"no_kernel", &v1::Fusion::nodes_without_kernel},
    {"launch_refused", &v1::Fusion::nodes_of_refused_launches},
    {"not_traced", &v1::Fusion::nodes_of_untraced_graphs},
    {"unsupported", &v1::Fusion::unsupported_nodes},
});

}  // namespace

JobMetrics::JobMetrics(prometheus::Registry& registry)
    : kernels_(prometheus::BuildCounter()
                   .Name("opkiln_job_kernels_total")
                   .Help("Kernels that jobs asked for, by where they came from.")
                   .Register(registry)),
      waited_(prometheus::BuildCounter()
                  .Name("opkiln_job_waited_seconds_total")
                  .Help("Time that jobs waited for kernels.")
                  .Register(registry)),
      saved_(prometheus::BuildCounter()
                 .Name("opkiln_job_saved_seconds_total")
                 .Help("Compile time that caches spared jobs.")
                 .Register(registry)),
      nodes_(prometheus::BuildGauge()
                 .Name("opkiln_job_nodes")
                 .Help("Fusible nodes of the running jobs.")
                 .Register(registry)),
      unfused_regions_(prometheus::BuildGauge()
                           .Name("opkiln_job_unfused_regions")
                           .Help("Regions of the running jobs that fall back.")
                           .Register(registry)) {}

void JobMetrics::Count(const std::string& user, const v1::JobCounts& counts, absl::Duration saved) {
  const absl::MutexLock lock(mutex_);
  const std::string label = LabelOf(user);
  for (const auto& [result, count] :
       {std::pair("local_hit", counts.local_hits()), std::pair("hit", counts.hits()),
        std::pair("compiled", counts.compiles()), std::pair("failed", counts.failures())}) {
    kernels_.Add({{"user", label}, {"result", result}}).Increment(static_cast<double>(count));
  }
  waited_.Add({{"user", label}}).Increment(counts.seconds_waited());
  saved_.Add({{"user", label}}).Increment(absl::ToDoubleSeconds(saved));
  local_hits_ += counts.local_hits();
}

void JobMetrics::SetFusion(const std::map<std::string, v1::Fusion>& by_user) {
  const absl::MutexLock lock(mutex_);
  std::map<prometheus::Gauge*, uint64_t> values;
  const auto add = [&](const std::string& label, const v1::Fusion& fusion) {
    values[&unfused_regions_.Add({{"user", label}})] += fusion.unfused_regions();
    for (const auto& [state, count] : kNodeStates)
      values[&nodes_.Add({{"user", label}, {"state", state}})] += (fusion.*count)();
  };
  for (const auto& [user, fusion] : by_user) add(LabelOf(user), fusion);
  for (const std::string& label : labels_) add(label, {});
  for (const auto& [gauge, value] : values) gauge->Set(static_cast<double>(value));
}

uint64_t JobMetrics::local_hits() const {
  const absl::MutexLock lock(mutex_);
  return local_hits_;
}

std::string JobMetrics::LabelOf(const std::string& user) {
  const std::string label = user.empty() ? "anonymous" : user;
  const bool has_room = labels_.contains(label) || labels_.size() < kMaxUserLabels;
  return *labels_.insert(has_room ? label : "other").first;
}

}  // namespace opkiln
