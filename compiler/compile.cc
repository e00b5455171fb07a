#include "compiler/compile.h"

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "compiler/backends/registry.h"
#include "compiler/fusion/fuse.h"
#include "compiler/graph/dimensions.h"
#include "compiler/graph/extent_arithmetic.h"
#include "compiler/graph/preconditions.h"
#include "compiler/graph/text.h"
#include "compiler/passes/pipeline.h"
#include "compiler/plan/imposed_tile.h"
#include "compiler/plan/launch_plan.h"

namespace opkiln {
namespace {

std::vector<abi::Argument> ArgumentsOf(const Graph& graph, Formulas& formulas) {
  std::vector<bool> is_assigned(graph.nodes.size(), false);
  for (const Assignment& assignment : graph.assignments) is_assigned[assignment.input] = true;
  std::vector<abi::Argument> arguments;
  const auto add = [&](NodeId id, abi::Access access) {
    const Node& node = graph.nodes[id];
    abi::Argument& argument =
        arguments.emplace_back(abi::Argument{.dtype = node.type.dtype, .access = access});
    for (const Extent& extent : node.type.shape) argument.shape.push_back(formulas.Encode(extent));
    if (access == abi::Access::kWrite) return;
    for (const Extent& stride : node.attributes.strides)
      argument.strides.push_back(formulas.Encode(stride));
  };
  for (const NodeId id : graph.inputs)
    add(id, is_assigned[id] ? abi::Access::kReadWrite : abi::Access::kRead);
  for (const Output& output : graph.outputs) add(output.value, abi::Access::kWrite);
  return arguments;
}

abi::Artifact NewArtifact(const Graph& graph, const Target& target, Formulas& formulas) {
  abi::Artifact artifact = {.target = target.name,
                            .required_features = target.features,
                            .arguments = ArgumentsOf(graph, formulas)};
  std::set<Symbol> checked;
  for (const auto& [extent, least, most, reason] : LaunchPreconditions(graph)) {
    // A formula stops at 0, so a difference is checked the other way round.
    for (const Symbol& symbol : extent.dimensions()) {
      if (!IsDifference(symbol) || !checked.insert(symbol).second) continue;
      const auto [positive, negative] = SplitBySign(Extent(symbol));
      artifact.preconditions.push_back(
          {formulas.Encode(formulas.Subtract(negative, positive)), 0, 0, reason});
    }
    artifact.preconditions.push_back({formulas.Encode(extent), least, most, reason});
  }
  return artifact;
}

std::string PrintSchedules(std::span<const Step> steps) {
  std::string out;
  for (const Step& step : steps) out += step.schedule;
  return out;
}

// A tile function is left out, since its emitted source has a statement for each instruction.
std::string PrintFunctions(std::span<const NamedFunction> functions) {
  std::string out;
  for (const auto& [symbol, function] : functions) {
    if (const auto* loops = std::get_if<loop::Function>(&function))
      absl::StrAppend(&out, symbol, ":\n", loop::Print(*loops));
  }
  return out;
}

struct TiledProgram {
  Program program;
  std::vector<Step> steps;
};

// These go together, since only tiling shows whether a fused kernel fits the device.
absl::StatusOr<TiledProgram> FuseAndTile(const Graph& graph, const Target& target,
                                         const Backend& backend, StageReporter& reporter) {
  for (const FusionPolicy& policy : backend.FusionPolicies()) {
    Program program = Fuse(graph, policy);
    reporter.Ended("fuse", [&] { return PrintProgram(program); });

    OPKILN_RETURN_IF_ERROR(CheckTile(program, target.tile));
    backend.Prepare(program);
    const auto lower = [&](const Kernel& kernel, SplitInto split_into) {
      return backend.LowerKernel(program, kernel, split_into);
    };
    OPKILN_ASSIGN_OR_RETURN(std::optional<std::vector<Step>> steps,
                            PlanSteps(program, backend.features().split, lower));
    if (!steps) continue;
    reporter.Ended("tile", [&] { return PrintSchedules(*steps); });
    return TiledProgram{std::move(program), *std::move(steps)};
  }
  return absl::InternalError(absl::StrCat("no way to fuse the graph fits ", target.name));
}

}  // namespace

absl::StatusOr<Compilation> Compile(const Graph& graph, const Target& target,
                                    const CompileOptions& options) {
  const std::unique_ptr<Backend> backend = NewBackend(target);
  OPKILN_RETURN_IF_ERROR(backend->Check(graph));
  StageReporter reporter(options.explains);

  const PassOptions pass_options = {.has_f64 = backend->features().has_f64,
                                    .has_contraction = backend->features().has_contraction,
                                    .has_tile = !target.tile.empty(),
                                    .places_concats = backend->features().places_concats,
                                    .verifies = options.verifies};
  const auto report_pass = [&](std::string_view pass, const Graph& result) {
    reporter.Ended(pass, [&] { return PrintGraph(result); });
  };
  OPKILN_ASSIGN_OR_RETURN(const Graph lowered, RunGraphPasses(graph, pass_options, report_pass));

  OPKILN_ASSIGN_OR_RETURN(TiledProgram tiled, FuseAndTile(lowered, target, *backend, reporter));

  abi::Artifact artifact = NewArtifact(graph, target, tiled.program.formulas);
  std::vector<NamedFunction> functions =
      PlanLaunch(tiled.program, std::move(tiled.steps), artifact);
  reporter.Ended("plan", [&] { return PrintLaunchPlan(artifact) + PrintFunctions(functions); });

  OPKILN_RETURN_IF_ERROR(backend->Emit(functions, options.verifies, reporter, artifact));
  return Compilation{std::move(artifact), std::move(reporter).Take(), std::move(functions)};
}

}  // namespace opkiln
