#ifndef OPKILN_COMPILER_PASSES_PIPELINE_H_
#define OPKILN_COMPILER_PASSES_PIPELINE_H_

#include <string_view>
#include <vector>

#include "compiler/graph/graph.h"

namespace opkiln {

struct GraphPass {
  std::string_view name;
  Graph (*run)(const Graph&);
};

struct PassOptions {
  bool has_f64 = true;
  bool has_tile = false;  // Whether the caller has set one.
};

// What takes a verified graph to the form that `Fuse` reads, in order.
std::vector<GraphPass> GraphPasses(const PassOptions& options = {});
Graph RunGraphPasses(Graph graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_PIPELINE_H_
