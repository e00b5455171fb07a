#include "compiler/backends/cpu/backend.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "compiler/backends/cpu/attention/lower.h"
#include "compiler/backends/cpu/axis_order.h"
#include "compiler/backends/cpu/choose_schedule.h"
#include "compiler/backends/cpu/contraction/lower.h"
#include "compiler/backends/cpu/emitter.h"
#include "compiler/backends/cpu/lower.h"
#include "compiler/backends/cpu/windows/lower.h"
#include "compiler/kernel/stages.h"
#include "compiler/llvm/link.h"

namespace opkiln::cpu {
namespace {

// Only the order of magnitude matters: it decides whether waking other threads pays.
constexpr int64_t kInstructionsPerNanosecond = 6;

Extent Nanoseconds(Program& program, const Kernel& kernel, int lanes, int64_t work) {
  Formulas& f = program.formulas;
  const Extent vectors = f.FloorDiv(kernel.ElementsIn(kernel.all_axes()), lanes);
  return f.Max(f.FloorDiv(vectors, kInstructionsPerNanosecond) * work,
               f.FloorDiv(program.BytesMoved(kernel), kCachedBytesPerNanosecond));
}

using AnySchedule = std::variant<Schedule, ContractionSchedule, AttentionSchedule, WindowSchedule>;

class CpuBackend : public SchedulingBackend<AnySchedule> {
 public:
  using SchedulingBackend::SchedulingBackend;

  BackendFeatures features() const override {
    return {.has_contraction = true, .places_concats = true};
  }

  std::vector<FusionPolicy> FusionPolicies() const override {
    // A row of f32 may spill from L2 into the last level, which still beats a second pass over
    // memory.
    return {{.max_row = target().l2_bytes,
             .many_rows = 16,
             .max_lone_row = target().l1_bytes,
             .max_strided_row = 64,
             .max_row_with_columns = target().l1_bytes / 2,
             .allows_dynamic_columns = true,
             .min_domain_to_precompute = 1 << 14,
             .tiled_rank = target().tile_rank(),
             .has_attention = target().tile.empty(),
             .math = {.has_scale = target().has_scale}}};
  }

  void Prepare(Program& program) const override {
    for (Kernel& kernel : program.kernels) FollowLargestOperand(program, kernel);
  }

  absl::Status Emit(std::span<const NamedFunction> functions, bool verifies,
                    StageReporter& reporter, abi::Artifact& artifact) const override {
    if (functions.empty()) return absl::OkStatus();
    OPKILN_ASSIGN_OR_RETURN(const std::string object, GenerateCode(functions, target(), NewEmitter,
                                                                   CodeForm::kObject, verifies));
    reporter.Ended("codegen", [&] {
      return GenerateCode(functions, target(), NewEmitter, CodeForm::kAssembly).value_or("");
    });
    OPKILN_ASSIGN_OR_RETURN(artifact.code, LinkSharedObject(object));
    reporter.Ended("link", [&] { return absl::StrCat(artifact.code.size(), " bytes\n"); });
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::vector<AnySchedule>> Candidates(Program& program, const Kernel& kernel,
                                                      SplitInto split_into) const override {
    if (kernel.Is<AttentionKernel>()) {
      split_into(1);
      return std::vector<AnySchedule>{ChooseAttentionSchedule(program, kernel, target())};
    }
    if (kernel.Is<ContractionKernel>()) {
      split_into(1);
      const std::vector<ContractionSchedule> schedules =
          ContractionSchedules(program, kernel, target());
      return std::vector<AnySchedule>(schedules.begin(), schedules.end());
    }
    if (std::optional<WindowSchedule> windows = ChooseWindowSchedule(program, kernel, target())) {
      split_into(windows->sums_positions ? windows->tasks : 1);
      return std::vector<AnySchedule>{*std::move(windows)};
    }
    OPKILN_ASSIGN_OR_RETURN(Schedule schedule, ChooseSchedule(program, kernel, target()));
    split_into(TileCount(program.formulas, kernel, schedule, kernel.split_axes()));
    const std::vector<Schedule> schedules =
        WithSchedulesForShortRows(program, kernel, target(), std::move(schedule));
    return std::vector<AnySchedule>(schedules.begin(), schedules.end());
  }

  absl::StatusOr<Step> LowerSchedule(Program& program, const Kernel& kernel,
                                     const AnySchedule& any) const override {
    if (const auto* attention = std::get_if<AttentionSchedule>(&any))
      return LowerAttention(program, kernel, *attention);
    if (const auto* contraction = std::get_if<ContractionSchedule>(&any)) {
      return contraction->form == ContractionSchedule::Form::kOuterProducts
                 ? LowerOuterProducts(program, kernel, *contraction)
                 : LowerDotProducts(program, kernel, *contraction);
    }
    if (const auto* windows = std::get_if<WindowSchedule>(&any)) {
      Step step = LowerWindows(program, kernel, *windows);
      step.task_count = windows->tasks;
      step.task_cost = program.formulas.CeilDiv(
          Nanoseconds(program, kernel, windows->lanes, /*work=*/2), step.task_count);
      step.schedule = Print(*windows);
      return step;
    }
    const auto& schedule = std::get<Schedule>(any);
    Step step = Lower(program, kernel, schedule);
    step.writes_independently =
        kernel.scatters() && std::get<ScatterKernel>(kernel.kind).is_independent;
    step.task_count =
        TileCount(program.formulas, kernel, schedule, kernel.all_axes()) * schedule.is_launched;
    step.task_cost = program.formulas.CeilDiv(
        Nanoseconds(program, kernel, schedule.lanes, WorkPerElement(kernel)), step.task_count);
    step.schedule = absl::StrCat(step.task_count, " tasks, ", Print(kernel, schedule));
    return step;
  }
};

}  // namespace

std::unique_ptr<Backend> NewBackend(const Target& target) {
  return std::make_unique<CpuBackend>(target);
}

}  // namespace opkiln::cpu
