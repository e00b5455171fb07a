#include "compiler/backends/ascend/backend.h"

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/backends/ascend/addresses.h"
#include "compiler/backends/ascend/flags.h"
#include "compiler/backends/ascend/lower.h"
#include "compiler/backends/ascend/source.h"
#include "compiler/backends/ascend/tiler.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/spelling.h"

namespace opkiln::ascend {
namespace {

// No two cores may write within one block of memory.
constexpr SplitPolicy kSplit = {.part_alignment = abi::tile::kBlockBytes, .may_split_joins = false};

std::string Print(const Kernel& kernel, const Schedule& schedule) {
  std::string out = absl::StrCat(schedule.PiecesIn(kernel.all_axes()), " cores, each on ",
                                 FormatShape(schedule.share), " of ", FormatShape(kernel.extents),
                                 ", in tiles of ");
  if (schedule.row_axis)
    absl::StrAppend(&out, schedule.rows, " along i", *schedule.row_axis, " x ");
  absl::StrAppend(&out, schedule.columns, " along i", schedule.column_axis(),
                  schedule.is_double_buffered ? "\n" : ", with single buffers\n");
  return out;
}

class AscendBackend : public SchedulingBackend<Schedule> {
 public:
  using SchedulingBackend::SchedulingBackend;

  BackendFeatures features() const override { return {.has_f64 = false, .split = kSplit}; }

  absl::Status Check(const Graph& graph) const override {
    const auto wide = std::ranges::find(graph.nodes, DType::kF64,
                                        [](const Node& node) { return node.type.dtype; });
    if (wide == graph.nodes.end()) return absl::OkStatus();
    const bool may_be_remainder = std::ranges::any_of(graph.nodes, [](const Node& node) {
      return node.op == Op::kFloor && node.type.dtype == DType::kF64;
    });
    return Invalid(
        target().name, " has no f64, but the graph has ",
        wide->op == Op::kInput ? "an input" : absl::StrCat("a ", InfoOf(wide->op).name),
        " of type f64", FormatShape(wide->type.shape),
        may_be_remainder ? "; mod, floor_mod and floor_div of floats compute in f64" : "");
  }

  // A kernel that reduces both rows and columns must hold a whole row, which may not fit.
  std::vector<FusionPolicy> FusionPolicies() const override {
    const FusionPolicy best = {
        .max_row = 1 << 18,
        .many_rows = target().processors / 2,
        .max_lone_row = 1 << 14,
        .max_strided_row = 256,
        .max_row_with_columns = 4096,
        // What is the same in all rows is computed outside their loop anyway.
        .min_domain_to_precompute = std::numeric_limits<int64_t>::max(),
        .tiled_rank = target().tile_rank(),
        .skips_empty_maps = false,
        .math = {.has_fma = false, .has_f64 = false, .has_exp_and_log = true}};
    FusionPolicy columns_apart = best;
    columns_apart.max_row_with_columns = 0;
    return {best, columns_apart};
  }

  absl::Status Emit(std::span<const NamedFunction> functions, bool /*verifies*/,
                    StageReporter& reporter, abi::Artifact& artifact) const override {
    for (const auto& [symbol, function] : functions) {
      artifact.tile_program.push_back(std::get<abi::tile::Function>(function));
      artifact.tile_program.back().symbol = symbol;
    }
    artifact.code = PrintSource(artifact);
    reporter.Ended("codegen", [&] { return artifact.code; });
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::vector<Schedule>> Candidates(Program& program, const Kernel& kernel,
                                                   SplitInto split_into) const override {
    return ChooseSchedules(program, kernel, target(), split_into);
  }

  absl::StatusOr<Step> LowerSchedule(Program& program, const Kernel& kernel,
                                     const Schedule& schedule) const override {
    const bool is_split = schedule.PiecesIn(kernel.split_axes()) != 1;
    Draft draft =
        Lower(program, kernel, schedule, is_split ? PartPitch(program, kernel, kSplit) : 0);
    const BufferMap map = AssignAddresses(draft);
    // Not RESOURCE_EXHAUSTED, which clients take for a full queue and send again.
    if (map.bytes() > abi::tile::kBufferBytes)
      return Invalid("a kernel needs ", map.bytes(), " bytes of buffer even for its smallest tile");
    Synchronize(draft.function);
    std::string text = Print(kernel, schedule) + Print(map, draft);
    return Step{.function = std::move(draft.function),
                .parameters = std::move(draft.parameters),
                .task_count = schedule.PiecesIn(kernel.all_axes()) * schedule.is_launched,
                .schedule = std::move(text)};
  }
};

}  // namespace

std::unique_ptr<Backend> NewBackend(const Target& target) {
  return std::make_unique<AscendBackend>(target);
}

}  // namespace opkiln::ascend
