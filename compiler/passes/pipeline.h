#ifndef OPKILN_COMPILER_PASSES_PIPELINE_H_
#define OPKILN_COMPILER_PASSES_PIPELINE_H_

#include <span>
#include <string_view>

#include "compiler/graph/graph.h"

namespace opkiln {

struct GraphPass {
  std::string_view name;
  Graph (*run)(const Graph&);
};

// What takes a verified graph to the form that `Fuse` reads, in order.
std::span<const GraphPass> GraphPasses();
Graph RunGraphPasses(Graph graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_PIPELINE_H_
