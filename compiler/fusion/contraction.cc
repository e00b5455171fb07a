#include "compiler/fusion/contraction.h"

#include <algorithm>

namespace opkiln {

ContractionDomain::ContractionDomain(const Graph& graph, const Node& contraction)
    : shape_(contraction.type.shape) {
  shape_.push_back(graph.nodes[contraction.operands[0]].type.shape.back());
}

IndexMap ContractionDomain::OperandMap(size_t position) const {
  const size_t m = shape_.size() - 3;
  Shape operand(shape_.begin(), shape_.end() - 1);
  if (position == 0) {
    operand[m + 1] = shape_.back();
  } else {
    operand[m] = shape_.back();
  }
  Shape strides = DenseStrides(operand);
  const Extent pitch = strides[m];
  strides.resize(m);
  const Shape matrix = position == 0 ? Shape{pitch, 0, 1} : Shape{0, 1, pitch};
  strides.insert(strides.end(), matrix.begin(), matrix.end());
  return IndexMap::Strided(shape_, strides);
}

IndexMap ContractionDomain::ResultMap() const {
  Shape strides = DenseStrides({shape_.begin(), shape_.end() - 1});
  strides.emplace_back(0);
  return IndexMap::Strided(shape_, strides);
}

bool ContractionDomain::KeepsMatricesWhole(const AxisBoundaries& boundaries) const {
  const Extent& depth = shape_.back();
  return std::ranges::all_of(boundaries, [&](const Extent& boundary) {
    return boundary == depth || boundary == depth * shape_[shape_.size() - 2] ||
           MatrixTerms().Divides(boundary);
  });
}

Shape ContractionDomain::KernelExtents(AxisBoundaries boundaries) const {
  const Extent terms = MatrixTerms();
  std::erase_if(boundaries, [&](const Extent& boundary) {
    return boundary == terms || !terms.Divides(boundary);
  });
  for (Extent& boundary : boundaries) boundary = boundary / terms;
  Shape extents = ExtentsOf(boundaries, ElementCount(shape_) / terms);
  extents.insert(extents.end(), shape_.end() - 3, shape_.end());
  return extents;
}

}  // namespace opkiln
