// A contraction as fusion sees it: a reduction of the domain [batch..., M, N, K] over its last
// axis.

#ifndef OPKILN_COMPILER_FUSION_CONTRACTION_H_
#define OPKILN_COMPILER_FUSION_CONTRACTION_H_

#include "compiler/fusion/index_map.h"
#include "compiler/graph/graph.h"

namespace opkiln {

class ContractionDomain {
 public:
  ContractionDomain(const Graph& graph, const Node& contraction);

  const Shape& shape() const { return shape_; }

  IndexMap OperandMap(size_t position) const;
  IndexMap ResultMap() const;

  // Whether these boundaries leave M, N and K one axis each, as the schedules need.
  bool KeepsMatricesWhole(const AxisBoundaries& boundaries) const;
  // The extents of a kernel with such boundaries: at least one for the batch, then M, N and K.
  Shape KernelExtents(AxisBoundaries boundaries) const;

 private:
  Extent MatrixTerms() const { return ElementCount({shape_.end() - 3, shape_.end()}); }

  Shape shape_;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_FUSION_CONTRACTION_H_
