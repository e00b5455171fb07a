#include "compiler/interpreter/evaluator.h"

namespace opkiln {

Strides DenseStrides(const Shape& shape) {
  Strides strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) strides[axis] = stride;
  return strides;
}

Strides StretchedStrides(const Shape& shape, const Strides& strides, size_t rank) {
  Strides stretched(rank - shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    stretched.push_back(shape[axis] == 1 ? 0 : strides[axis]);
  }
  return stretched;
}

Cursor::Cursor(const Shape& shape, const Strides& strides) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1) axes_.push_back({shape[axis], strides[axis]});
  }
}

absl::Status CheckTensors(std::string_view what, const Graph& graph, std::span<const NodeId> nodes,
                          std::span<const Tensor> tensors) {
  if (nodes.size() != tensors.size()) {
    return Invalid("the graph has ", nodes.size(), " ", what, "s, not ", tensors.size());
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    const TensorType& type = graph.nodes[nodes[i]].type;
    const int64_t bytes = ElementCount(type.shape) * ByteWidth(type.dtype);
    if (tensors[i].type != type || std::ssize(tensors[i].bytes) != bytes) {
      return Invalid(what, " ", i, " must be ", FormatType(type), " in ", bytes, " bytes, not ",
                     FormatType(tensors[i].type), " in ", tensors[i].bytes.size());
    }
  }
  return absl::OkStatus();
}

}  // namespace opkiln
