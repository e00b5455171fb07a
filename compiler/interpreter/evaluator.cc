#include "compiler/interpreter/evaluator.h"

namespace opkiln {

absl::Status CheckTensors(std::string_view what, const Graph& graph, std::span<const NodeId> nodes,
                          std::span<const Tensor> tensors) {
  if (nodes.size() != tensors.size()) {
    return Invalid("the graph has ", nodes.size(), " ", what, "s, not ", tensors.size());
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    const TensorType& type = graph.nodes[nodes[i]].type;
    const int64_t bytes = tensors[i].size() * ByteWidth(type.dtype);
    if (tensors[i].type != type || std::ssize(tensors[i].bytes) != bytes) {
      return Invalid(what, " ", i, " must be ", FormatType(type), " in ", bytes, " bytes, not ",
                     FormatType(tensors[i].type), " in ", tensors[i].bytes.size());
    }
  }
  return absl::OkStatus();
}

}  // namespace opkiln
