#include "compiler/compile.h"

#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "compiler/ascend/backend.h"
#include "compiler/ascend/source.h"
#include "compiler/cpu/backend.h"
#include "compiler/cuda/backend.h"
#include "compiler/fusion/fuse.h"
#include "compiler/graph/dimensions.h"
#include "compiler/graph/text.h"
#include "compiler/llvm/codegen.h"
#include "compiler/llvm/link.h"
#include "compiler/passes/pipeline.h"
#include "compiler/plan/launch_plan.h"

namespace opkiln {
namespace {

// Times the stages and prints what they made, so that they need do neither.
class Reporter {
 public:
  explicit Reporter(bool explains) : explains_(explains) {}

  void Ended(std::string name, absl::FunctionRef<std::string()> describe) {
    const absl::Duration time = absl::Now() - start_;
    reports_.push_back({std::move(name), time, explains_ ? describe() : ""});
    start_ = absl::Now();
  }

  std::vector<StageReport> Take() && { return std::move(reports_); }

 private:
  bool explains_;
  absl::Time start_ = absl::Now();
  std::vector<StageReport> reports_;
};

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
  for (const auto& [extent, least, most, reason] : LaunchPreconditions(graph))
    artifact.preconditions.push_back({formulas.Encode(extent), least, most, reason});
  return artifact;
}

std::string PrintSchedules(const auto& steps) {
  std::string out;
  for (const StepPlan& step : steps) out += step.schedule;
  return out;
}

std::string PrintFunctions(std::span<const NamedFunction> functions) {
  std::string out;
  for (const auto& [symbol, function] : functions)
    absl::StrAppend(&out, symbol, ":\n", loop::Print(*function));
  return out;
}

absl::StatusOr<abi::Artifact> CompileWithLlvm(const Graph& request, const Graph& graph,
                                              const Target& target, bool verifies,
                                              Reporter& reporter) {
  const bool is_gpu = target.device == Device::kCuda;
  Program program = Fuse(graph, is_gpu ? cuda::PolicyFor(target) : cpu::PolicyFor(target));
  reporter.Ended("fuse", [&] { return PrintProgram(program); });
  OPKILN_ASSIGN_OR_RETURN(
      const std::vector<LoweredStep> steps,
      is_gpu ? cuda::LowerProgram(program, target) : cpu::LowerProgram(program, target));
  reporter.Ended("tile", [&] { return PrintSchedules(steps); });
  abi::Artifact artifact = NewArtifact(request, target, program.formulas);
  const std::vector<NamedFunction> functions = PlanLaunch(program, steps, artifact);
  reporter.Ended("plan", [&] { return PrintLaunchPlan(artifact) + PrintFunctions(functions); });

  if (is_gpu && !functions.empty()) {
    OPKILN_ASSIGN_OR_RETURN(artifact.code, GenerateCode(functions, target, CodeForm::kAssembly));
    reporter.Ended("codegen", [&] { return artifact.code; });
  } else if (!functions.empty()) {
    OPKILN_ASSIGN_OR_RETURN(const std::string object,
                            GenerateCode(functions, target, CodeForm::kObject, verifies));
    reporter.Ended("codegen", [&] {
      return GenerateCode(functions, target, CodeForm::kAssembly).value_or("");
    });
    OPKILN_ASSIGN_OR_RETURN(artifact.code, LinkSharedObject(object));
    reporter.Ended("link", [&] { return absl::StrCat(artifact.code.size(), " bytes\n"); });
  }
  return artifact;
}

absl::StatusOr<abi::Artifact> CompileForAscend(const Graph& request, const Graph& graph,
                                               const Target& target, Reporter& reporter) {
  OPKILN_ASSIGN_OR_RETURN(const ascend::Lowered lowered, ascend::LowerGraph(graph, target));
  reporter.Ended(
      "tile", [&] { return PrintProgram(lowered.program) + "\n" + PrintSchedules(lowered.steps); });
  abi::Artifact artifact = NewArtifact(request, target, lowered.program.formulas);
  ascend::PlanLaunch(lowered, artifact);
  reporter.Ended("plan", [&] { return PrintLaunchPlan(artifact); });
  artifact.code = ascend::PrintSource(artifact);
  reporter.Ended("codegen", [&] { return artifact.code; });
  return artifact;
}

}  // namespace

absl::StatusOr<Compilation> Compile(const Graph& graph, const Target& target,
                                    const CompileOptions& options) {
  const bool is_ascend = target.device == Device::kAscend;
  if (is_ascend) OPKILN_RETURN_IF_ERROR(ascend::CheckDTypes(graph, target));
  Reporter reporter(options.explains);
  Graph lowered = graph;
  for (const auto& [name, run] :
       GraphPasses({.has_f64 = !is_ascend, .has_tile = !target.tile.empty()})) {
    lowered = run(lowered);
    reporter.Ended(std::string(name), [&] { return PrintGraph(lowered); });
  }
  OPKILN_ASSIGN_OR_RETURN(
      abi::Artifact artifact,
      is_ascend ? CompileForAscend(graph, lowered, target, reporter)
                : CompileWithLlvm(graph, lowered, target, options.verifies, reporter));
  return Compilation{std::move(artifact), std::move(reporter).Take()};
}

}  // namespace opkiln
