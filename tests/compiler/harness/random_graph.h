#ifndef OPKILN_TESTS_COMPILER_HARNESS_RANDOM_GRAPH_H_
#define OPKILN_TESTS_COMPILER_HARNESS_RANDOM_GRAPH_H_

#include <cstdint>
#include <vector>

#include "compiler/graph/dimensions.h"
#include "compiler/graph/graph.h"

namespace opkiln::testing {

// A valid graph of all kinds of primitive and dtype, with extents around the vector widths, and
// often with several outputs and with assignments. Equal seeds give equal graphs.
Graph RandomGraph(uint64_t seed);

// A few sets of values for its dimensions, or one empty set if it has none.
std::vector<DimensionValues> RandomDimensions(const Graph& graph, uint64_t seed);

}  // namespace opkiln::testing

#endif  // OPKILN_TESTS_COMPILER_HARNESS_RANDOM_GRAPH_H_
