#include "compiler/backends/cuda/backend.h"

#include <algorithm>

#include "absl/log/log.h"
#include "base/status_macros.h"
#include "compiler/backends/cuda/emitter.h"
#include "compiler/backends/cuda/lower.h"
#include "compiler/backends/cuda/schedules/rules.h"

namespace opkiln::cuda {
namespace {

std::vector<Schedule> SchedulesFor(const MapKernel& /*kind*/, ScheduleBuilder& b) {
  const std::optional<Schedule> transposed = TransposeSchedule(b);
  return {transposed ? *transposed : MapSchedule(b)};
}

std::vector<Schedule> SchedulesFor(const RowKernel& kind, ScheduleBuilder& b) {
  if (Contains(kind.row, b.inner)) return RowSchedules(b);
  return {ReductionSchedule(b, kind.row)};
}

std::vector<Schedule> SchedulesFor(const ReductionKernel& kind, ScheduleBuilder& b) {
  return {ReductionSchedule(b, kind.axes)};
}

std::vector<Schedule> SchedulesFor(const ScatterKernel& /*kind*/, ScheduleBuilder& b) {
  return {ScatterSchedule(b)};
}

std::vector<Schedule> SchedulesFor(const AttentionKernel& /*kind*/, ScheduleBuilder& /*b*/) {
  return {};
}
std::vector<Schedule> SchedulesFor(const ContractionKernel& /*kind*/, ScheduleBuilder& /*b*/) {
  LOG(FATAL) << "this back end's features rule contractions out";
}

class CudaBackend : public SchedulingBackend<Schedule> {
 public:
  using SchedulingBackend::SchedulingBackend;

  absl::Status Check(const Graph& /*graph*/) const override {
    if (target().tile.empty()) return absl::OkStatus();
    return absl::InvalidArgumentError("a tile cannot be set for a GPU");
  }

  std::vector<FusionPolicy> FusionPolicies() const override {
    // Another launch costs a few microseconds, in which a GPU does a great deal of arithmetic.
    return {{.max_row = 1 << 18,
             .many_rows = target().processors / 2,
             .max_lone_row = 1 << 15,
             .max_strided_row = 256,
             .max_row_with_columns = 8192,
             .min_domain_to_precompute = 1 << 21}};
  }

  // The code is PTX, which LLVM has only as assembly.
  absl::Status Emit(std::span<const NamedFunction> functions, bool /*verifies*/,
                    StageReporter& reporter, abi::Artifact& artifact) const override {
    if (functions.empty()) return absl::OkStatus();
    OPKILN_ASSIGN_OR_RETURN(artifact.code,
                            GenerateCode(functions, target(), NewEmitter, CodeForm::kAssembly));
    reporter.Ended("codegen", [&] { return artifact.code; });
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::vector<Schedule>> Candidates(Program& program, const Kernel& kernel,
                                                   SplitInto split_into) const override {
    ScheduleBuilder builder(program, kernel, target());
    std::vector<Schedule> schedules =
        std::visit([&](const auto& kind) { return SchedulesFor(kind, builder); }, kernel.kind);
    split_into(PartCount(kernel, schedules.front()));
    return schedules;
  }

  absl::StatusOr<Step> LowerSchedule(Program& program, const Kernel& kernel,
                                     const Schedule& schedule) const override {
    return Lower(program, kernel, schedule);
  }
};

}  // namespace

std::unique_ptr<Backend> NewBackend(const Target& target) {
  return std::make_unique<CudaBackend>(target);
}

}  // namespace opkiln::cuda
