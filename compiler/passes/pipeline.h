#ifndef OPKILN_COMPILER_PASSES_PIPELINE_H_
#define OPKILN_COMPILER_PASSES_PIPELINE_H_

#include <span>
#include <string_view>

#include "compiler/graph/graph.h"

namespace opkiln {

struct GraphPass {
  std::string_view name;
  Graph (*run)(const Graph&);
  bool is_tiling = false;  // It does a part of the tiler's work, so a caller's tile replaces it.
};

// What takes a verified graph to the form that `Fuse` reads, in order.
std::span<const GraphPass> GraphPasses();
Graph RunGraphPasses(Graph graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_PIPELINE_H_
