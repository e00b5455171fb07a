#include "cli/binding.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/status_macros.h"
#include "cli/npy.h"
#include "client/runtime/artifact.h"
#include "compiler/import/import.h"

namespace opkiln::cli {
namespace {

// Distinct, so that swapped axes show, and no multiples of a vector, so that tails do.
constexpr auto kDefaultExtents = std::to_array<int64_t>({37, 83, 5, 3, 2});

absl::Status LearnFromFiles(const Graph& graph, const std::string& folder,
                            DimensionValues& values) {
  for (const NodeId id : graph.inputs) {
    const Node& input = graph.nodes[id];
    if (IsStatic(input.type.shape)) continue;
    OPKILN_ASSIGN_OR_RETURN(const auto sizes,
                            ReadNpyShape(std::filesystem::path(folder) / NpyFileName(input.name)));
    LearnDimensions(input.type.shape, sizes, values);
  }
  return absl::OkStatus();
}

void ChooseExtents(const Graph& graph, DimensionValues& values) {
  size_t chosen = 0;
  for (const NodeId id : graph.inputs) {
    for (const Extent& extent : graph.nodes[id].type.shape) {
      const std::string* name = extent.AsDimension();
      if (name == nullptr || values.contains(*name)) continue;
      values[*name] = kDefaultExtents[std::min(chosen++, kDefaultExtents.size() - 1)];
    }
  }
}

absl::Status ChooseStrides(const Graph& graph, DimensionValues& values) {
  DimensionValues rough = values;
  for (const std::string& name : DimensionsOf(graph)) rough.emplace(name, 1);
  OPKILN_ASSIGN_OR_RETURN(const Graph sized, BindDimensions(graph, rough));
  for (const NodeId id : graph.inputs) {
    LearnDimensions(graph.nodes[id].attributes.strides,
                    Sizes(DenseStrides(sized.nodes[id].type.shape)), values);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Graph> BindRequest(std::string_view contents, DimensionValues given,
                                  const std::string& inputs_folder) {
  OPKILN_ASSIGN_OR_RETURN(Graph graph, ImportGraph(contents));
  if (!inputs_folder.empty()) OPKILN_RETURN_IF_ERROR(LearnFromFiles(graph, inputs_folder, given));
  ChooseExtents(graph, given);
  OPKILN_RETURN_IF_ERROR(ChooseStrides(graph, given));
  return BindDimensions(std::move(graph), given);
}

bool IsSelfContained(const client::CompiledKernel& kernel) {
  const auto artifact = runtime::ReadArtifact(kernel.artifact);
  const auto is_dense = [](const abi::Argument& argument) { return argument.strides.empty(); };
  return !artifact.ok() ||
         (artifact->formulas.empty() && std::ranges::all_of(artifact->arguments, is_dense));
}

absl::StatusOr<std::vector<client::Parameter>> BindParameters(const client::CompiledKernel& kernel,
                                                              const Graph& bound) {
  std::vector<NodeId> nodes = bound.inputs;
  for (const Output& output : bound.outputs) nodes.push_back(output.value);
  const auto agrees = [&](const client::Parameter& parameter, NodeId id) {
    const auto& [dtype, shape] = bound.nodes[id].type;
    const auto is_same = [](int64_t declared, const Extent& extent) {
      return declared < 0 || declared == extent;
    };
    return parameter.argument.dtype == dtype &&
           std::ranges::equal(parameter.argument.shape, shape, is_same);
  };
  if (!std::ranges::equal(kernel.parameters, nodes, agrees)) {
    return absl::FailedPreconditionError(
        "the server finds other tensors in this graph than this program does; use the same release "
        "for both");
  }
  std::vector<client::Parameter> parameters = kernel.parameters;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Node& node = bound.nodes[nodes[i]];
    parameters[i].argument.shape = Sizes(node.type.shape);
    if (i < bound.inputs.size()) parameters[i].argument.strides = Sizes(node.attributes.strides);
  }
  return parameters;
}

}  // namespace opkiln::cli
