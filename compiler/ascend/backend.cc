#include "compiler/ascend/backend.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "compiler/ascend/addresses.h"
#include "compiler/ascend/flags.h"
#include "compiler/ascend/lower.h"
#include "compiler/ascend/tiler.h"
#include "compiler/fusion/fuse.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/spelling.h"
#include "compiler/plan/imposed_tile.h"
#include "compiler/plan/launch_plan.h"

namespace opkiln::ascend {
namespace {

FusionPolicy PolicyFor(const Target& target) {
  return {.max_row = 1 << 18,
          .many_rows = target.processors / 2,
          .max_lone_row = 1 << 14,
          .max_strided_row = 256,
          .max_row_with_columns = 4096,
          // What is the same in all rows is computed outside their loop anyway.
          .min_domain_to_precompute = std::numeric_limits<int64_t>::max(),
          .tiled_rank = target.tile.empty() ? std::nullopt : std::optional(target.tile.size()),
          .skips_empty_maps = false,
          .math = {.has_fma = false, .has_f64 = false, .has_exp_and_log = true}};
}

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

// Each core's part starts on a block of its own.
Extent PartPitch(const Program& program, const Kernel& kernel) {
  int64_t lanes = 1;
  for (const Store& store : kernel.stores) {
    if (!store.combiner) continue;
    lanes = std::max<int64_t>(
        lanes, abi::tile::kBlockBytes / ByteWidth(program.buffers[store.access.buffer].dtype));
  }
  return program.formulas.CeilDiv(kernel.ElementsIn(~kernel.combined_axes()), lanes) * lanes;
}

absl::StatusOr<Step> LowerKernel(const Program& program, const Kernel& kernel,
                                 const Schedule& schedule, const Extent& part_pitch) {
  Draft draft = Lower(program, kernel, schedule, part_pitch);
  const BufferMap map = AssignAddresses(draft);
  if (map.bytes() > abi::tile::kBufferBytes) {
    // Not RESOURCE_EXHAUSTED, which clients take for a full queue and send again.
    return absl::InvalidArgumentError(absl::StrCat("a kernel needs ", map.bytes(),
                                                   " bytes of buffer even for its smallest tile"));
  }
  Synchronize(draft.function);
  StepPlan plan = {.parameters = draft.parameters,
                   .task_count = schedule.PiecesIn(kernel.all_axes()) * schedule.is_launched,
                   .schedule = Print(kernel, schedule) + Print(map, draft)};
  for (const Store& store : kernel.stores) plan.written.push_back(store.access.buffer);
  return Step{std::move(plan), std::move(draft.function)};
}

// Nothing if a kernel cannot reduce both its rows and its columns.
absl::StatusOr<std::optional<Lowered>> TryPolicy(const Graph& graph, const Target& target,
                                                 const FusionPolicy& policy) {
  Lowered lowered = {.program = Fuse(graph, policy)};
  Program& program = lowered.program;
  OPKILN_RETURN_IF_ERROR(CheckTile(program, target.tile));
  for (const Kernel& fused : program.kernels) {
    for (std::optional<Kernel> next = fused; next;) {
      Kernel kernel = *std::exchange(next, std::nullopt);
      Extent pitch = 0;
      const auto split_into = [&](const Extent& parts) {
        if (parts == 1) return;
        pitch = PartPitch(program, kernel);
        next = SplitCombinations(program, kernel, parts, pitch);
        next->may_split = false;
      };
      OPKILN_ASSIGN_OR_RETURN(const std::vector<Schedule> schedules,
                              ChooseSchedules(program, kernel, target, split_into));
      if (schedules.empty()) return std::nullopt;
      for (const Schedule& schedule : schedules) {
        OPKILN_ASSIGN_OR_RETURN(lowered.steps.emplace_back(),
                                LowerKernel(program, kernel, schedule, pitch));
      }
    }
  }
  return lowered;
}

}  // namespace

absl::Status CheckDTypes(const Graph& graph, const Target& target) {
  const auto wide =
      std::ranges::find(graph.nodes, DType::kF64, [](const Node& node) { return node.type.dtype; });
  if (wide == graph.nodes.end()) return absl::OkStatus();
  const bool may_be_remainder = std::ranges::any_of(graph.nodes, [](const Node& node) {
    return node.op == Op::kFloor && node.type.dtype == DType::kF64;
  });
  return Invalid(target.name, " has no f64, but the graph has ",
                 wide->op == Op::kInput ? "an input" : absl::StrCat("a ", InfoOf(wide->op).name),
                 " of type f64", FormatShape(wide->type.shape),
                 may_be_remainder ? "; mod, floor_mod and floor_div of floats compute in f64" : "");
}

absl::StatusOr<Lowered> LowerGraph(const Graph& graph, const Target& target) {
  FusionPolicy policy = PolicyFor(target);
  OPKILN_ASSIGN_OR_RETURN(std::optional<Lowered> lowered, TryPolicy(graph, target, policy));
  if (lowered) return *std::move(lowered);
  policy.max_row_with_columns = 0;
  OPKILN_ASSIGN_OR_RETURN(lowered, TryPolicy(graph, target, policy));
  return std::move(lowered).value();
}

void PlanLaunch(const Lowered& lowered, abi::Artifact& artifact) {
  std::vector<abi::tile::Function>& functions = artifact.tile_program;
  std::vector<NamedStep> steps;
  // Equal kernels share a function. Their schedules' texts are equal too, and quick to look up.
  absl::flat_hash_map<std::string_view, std::vector<size_t>> by_schedule;
  for (const Step& step : lowered.steps) {
    abi::tile::Function function = step.function;
    std::vector<size_t>& alike = by_schedule[step.schedule];
    const auto is_equal = [&](size_t index) {
      function.symbol = functions[index].symbol;
      return function == functions[index];
    };
    if (std::ranges::none_of(alike, is_equal)) {
      function.symbol = absl::StrCat("step", functions.size());
      alike.push_back(functions.size());
      functions.push_back(function);
    }
    steps.push_back({function.symbol, &step});
  }
  PlanSteps(lowered.program, steps, artifact);
}

}  // namespace opkiln::ascend
