#include "server/jobs/preparer.h"

#include <algorithm>
#include <utility>

#include "base/process.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "server/jobs/executor.h"

namespace opkiln {

Preparer::Preparer(Toolchain toolchain, size_t max_bytes, int cores, Metrics& metrics)
    : toolchain_(std::move(toolchain)),
      metrics_(metrics),
      recent_(max_bytes),
      for_large_(std::max(cores / 2, 1), YieldToShortTasks),
      for_small_(cores) {}

void Preparer::Prepare(const v1::CompileRequest& request, Ticket<Job> ticket) {
  std::string name = Sha256Hex(request.SerializeAsString());
  if (auto known = recent_.Get(name)) return ticket.done(*std::move(known));
  Schedule(request.ByteSizeLong(),
           std::bind_front(&Preparer::ImportAndRemember, this, std::cref(request), std::move(name)),
           std::move(ticket));
}

void Preparer::Prepare(const v1::ExplainRequest& request, Ticket<Job> ticket) {
  const auto import = [this, &request](ExpansionLimits limits) -> Result {
    OPKILN_ASSIGN_OR_RETURN(PreparedJob job, opkiln::Prepare(request, toolchain_, limits));
    return std::make_shared<const PreparedJob>(std::move(job));
  };
  Schedule(request.ByteSizeLong(), import, std::move(ticket));
}

void Preparer::Differentiate(const v1::DifferentiateRequest& request, Ticket<std::string> ticket) {
  Schedule(request.ByteSizeLong(), std::bind_front(BackwardText, std::cref(request)),
           std::move(ticket));
}

template <typename Import, typename T>
void Preparer::Schedule(size_t bytes, Import import, Ticket<T> ticket) {
  if (bytes > kShortRequestBytes) return ScheduleLarge(std::move(import), std::move(ticket));
  const Origin origin = ticket.origin;
  for_small_.Post(origin, [this, import = std::move(import), ticket = std::move(ticket)]() mutable {
    if (ticket.is_cancelled()) return ticket.done(Abandoned());
    if (const auto job = import(ExpansionLimits::kSmall); job.ok()) return ticket.done(job);
    // Only the full limits can tell whether it is wrong.
    ScheduleLarge(std::move(import), std::move(ticket));
  });
}

template <typename Import, typename T>
void Preparer::ScheduleLarge(Import import, Ticket<T> ticket) {
  const Origin origin = ticket.origin;
  metrics_.AddLargeImports(1);
  for_large_.Post(origin, [this, import = std::move(import), ticket = std::move(ticket)]() mutable {
    const absl::StatusOr<T> job =
        ticket.is_cancelled() ? Abandoned() : import(ExpansionLimits::kFull);
    metrics_.AddLargeImports(-1);
    ticket.done(job);
  });
}

Preparer::Result Preparer::ImportAndRemember(const v1::CompileRequest& request,
                                             const std::string& name, ExpansionLimits limits) {
  // Another rank may have sent the same request while this one waited.
  if (auto known = recent_.Get(name)) return *std::move(known);
  OPKILN_ASSIGN_OR_RETURN(PreparedJob fresh, opkiln::Prepare(request, toolchain_, limits));
  size_t bytes = sizeof fresh + fresh.job.SpaceUsedLong();
  for (const auto* tensors : {&fresh.inputs, &fresh.outputs}) {
    for (const v1::TensorSlot& tensor : *tensors) bytes += tensor.SpaceUsedLong();
  }
  auto prepared = std::make_shared<const PreparedJob>(std::move(fresh));
  recent_.Put(name, prepared, bytes);
  return prepared;
}

}  // namespace opkiln
