#include "server/jobs/prepare.h"

#include <algorithm>
#include <utility>

#include "abi/artifact.h"
#include "abi/device.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "compiler/graph/canonical.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/prune.h"
#include "compiler/graph/text.h"
#include "compiler/import/graph_proto.h"
#include "compiler/import/import.h"
#include "compiler/ops/backward.h"
#include "compiler/target/target.h"
#include "server/jobs/cache_key.h"

namespace opkiln {
namespace {

constexpr int kMaxBatchRequests = 10'000;

absl::Status CheckSize(const google::protobuf::Message& request) {
  const size_t bytes = request.ByteSizeLong();
  if (bytes <= kMaxRequestBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("the request has ", bytes,
                                                   " bytes; the limit is ", kMaxRequestBytes >> 20,
                                                   " MiB (", kMaxRequestBytes, " bytes)"));
}

// To ignore a field would give a newer client a kernel other than the one it asked for.
absl::Status RefuseUnknownFields(const google::protobuf::Message& message) {
  const auto& unknown = message.GetReflection()->GetUnknownFields(message);
  if (unknown.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(message.GetTypeName(), " has unknown field ",
                                                 unknown.field(0).number(),
                                                 "; is the client newer than the server?"));
}

absl::StatusOr<GraphFormat> ToGraphFormat(v1::GraphFile::Format format) {
  switch (format) {
    case v1::GraphFile::FORMAT_DETECT:
      return GraphFormat::kDetect;
    case v1::GraphFile::FORMAT_TEXT:
      return GraphFormat::kText;
    case v1::GraphFile::FORMAT_GRAPH_JSON:
      return GraphFormat::kGraphJson;
    case v1::GraphFile::FORMAT_GRAPH_BINARY:
      return GraphFormat::kGraphBinary;
    case v1::GraphFile::FORMAT_GRAPH_KERNEL:
      return GraphFormat::kGraphKernel;
    default:
      return absl::InvalidArgumentError(absl::StrCat("unknown file format ", format));
  }
}

template <typename Request>
absl::StatusOr<Graph> ImportSource(const Request& request, ExpansionLimits limits) {
  if (request.has_graph()) return FromProto(request.graph(), limits);
  if (!request.has_file()) {
    return absl::InvalidArgumentError("the request has neither a graph nor a file");
  }
  OPKILN_RETURN_IF_ERROR(RefuseUnknownFields(request.file()));
  OPKILN_ASSIGN_OR_RETURN(const GraphFormat format, ToGraphFormat(request.file().format()));
  return ImportGraph(request.file().contents(), format, limits);
}

v1::TensorSlot Describe(const std::string& name, const TensorType& type, int slot) {
  v1::TensorSlot tensor;
  tensor.set_name(name);
  tensor.set_dtype(DTypeName(type.dtype));
  for (const Extent& extent : type.shape) {
    tensor.add_shape(extent.is_static() ? extent.value() : -1);
    if (!IsStatic(type.shape)) tensor.add_extents(extent.ToString());
  }
  tensor.set_slot(slot);
  return tensor;
}

void MapTensors(const Graph& graph, const CanonicalGraph& canonical, PreparedJob& prepared) {
  std::vector<bool> assigned(graph.nodes.size());
  for (const Assignment& assignment : graph.assignments) assigned[assignment.input] = true;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Node& input = graph.nodes[graph.inputs[i]];
    prepared.inputs.push_back(Describe(input.name, input.type, canonical.input_slots[i]));
    prepared.inputs.back().set_assigned(assigned[graph.inputs[i]]);
    for (const Extent& stride : input.attributes.strides) {
      prepared.inputs.back().add_strides(stride.ToString());
    }
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const Output& output = graph.outputs[i];
    prepared.outputs.push_back(
        Describe(output.name, graph.nodes[output.value].type, canonical.output_slots[i]));
  }
}

bool HasBf16Product(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return node.op == Op::kContract && graph.nodes[node.operands[0]].type.dtype == DType::kBF16;
  });
}

template <typename Request>
absl::StatusOr<PreparedJob> PrepareJob(const Request& request, const Toolchain& toolchain,
                                       ExpansionLimits limits) {
  OPKILN_RETURN_IF_ERROR(CheckSize(request));
  OPKILN_RETURN_IF_ERROR(RefuseUnknownFields(request));
  OPKILN_RETURN_IF_ERROR(RefuseUnknownFields(request.target()));
  OPKILN_ASSIGN_OR_RETURN(const Target target, FindTarget(request.target().name()));
  if (const size_t rank = request.target().tile_size(); rank > kMaxRank) {
    return absl::InvalidArgumentError(
        absl::StrCat("the tile has rank ", rank, "; the limit is ", kMaxRank));
  }
  if (!request.target().assembler().empty())
    return absl::InvalidArgumentError("the target's assembler is the server's to set");
  OPKILN_ASSIGN_OR_RETURN(const Graph graph, ImportSource(request, limits));

  CanonicalGraph canonical = Canonicalize(graph);
  PreparedJob prepared;
  *prepared.job.mutable_target() = request.target();
  if (target.has_assembler) prepared.job.mutable_target()->set_assembler(toolchain.assembler);
  MapTensors(graph, canonical, prepared);
  prepared.job.set_graph(std::move(canonical.bytes));
  if (const std::optional<std::string_view> base = abi::BaseTargetOf(target.name)) {
    prepared.job.mutable_target()->set_name(std::string(*base));
    if (HasBf16Product(canonical.graph)) {
      prepared.base_key = KeyOf(prepared.job, toolchain.fingerprint);
      prepared.job.mutable_target()->set_name(target.name);
    }
  }
  prepared.key = KeyOf(prepared.job, toolchain.fingerprint);
  return prepared;
}

}  // namespace

absl::StatusOr<PreparedJob> Prepare(const v1::CompileRequest& request, const Toolchain& toolchain,
                                    ExpansionLimits limits) {
  const auto& loadable = request.abi_versions();
  if (!loadable.empty() && std::ranges::find(loadable, abi::kAbiVersion) == loadable.end()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "this server makes kernels of ABI version ", abi::kAbiVersion,
        ", but the client loads only ", absl::StrJoin(loadable, ", "), "; upgrade the older one"));
  }
  return PrepareJob(request, toolchain, limits);
}

absl::StatusOr<PreparedJob> Prepare(const v1::ExplainRequest& request, const Toolchain& toolchain,
                                    ExpansionLimits limits) {
  OPKILN_ASSIGN_OR_RETURN(PreparedJob prepared, PrepareJob(request, toolchain, limits));
  prepared.job.set_explain(true);
  return prepared;
}

absl::StatusOr<std::string> BackwardText(const v1::DifferentiateRequest& request,
                                         ExpansionLimits limits) {
  OPKILN_RETURN_IF_ERROR(CheckSize(request));
  OPKILN_RETURN_IF_ERROR(RefuseUnknownFields(request));
  OPKILN_ASSIGN_OR_RETURN(const Graph graph, ImportSource(request, limits));
  const std::vector<std::string> names(request.inputs().begin(), request.inputs().end());
  OPKILN_ASSIGN_OR_RETURN(const std::vector<int> positions, DifferentiatedInputs(graph, names));
  OPKILN_ASSIGN_OR_RETURN(const Graph backward, Backward(graph, positions));
  return PrintGraph(Prune(backward));
}

absl::Status CheckBatch(const v1::CompileBatchRequest& batch) {
  if (batch.requests_size() > kMaxBatchRequests) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the batch has ", batch.requests_size(), " requests; the limit is ", kMaxBatchRequests));
  }
  OPKILN_RETURN_IF_ERROR(CheckSize(batch));
  return RefuseUnknownFields(batch);
}

}  // namespace opkiln
