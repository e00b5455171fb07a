#include "compiler/passes/pipeline.h"

#include "compiler/passes/contract.h"
#include "compiler/passes/decompose.h"
#include "compiler/passes/defer_crops.h"
#include "compiler/passes/fold_tables.h"
#include "compiler/passes/lower_indexing.h"
#include "compiler/passes/simplify.h"
#include "compiler/passes/split_scans.h"
#include "compiler/passes/widen.h"

namespace opkiln {

std::vector<GraphPass> GraphPasses(const PassOptions& options) {
  std::vector<GraphPass> passes = {
      {"decompose", Decompose},
      // Before folding, which must see every rounding to a half type as a cast that it may not
      // drop.
      {"widen", Widen},
      // It does a part of the tiler's work, and sums its blocks in f64.
      {"split", options.has_f64 && !options.has_tile ? SplitScans : nullptr},
      {"fold", FoldTables},
      {"simplify", options.has_f64 ? Simplify : SimplifyWithoutF64},
      // Before indexing, which copies nodes.
      {"contract", Contract},
      {"crop", DeferCrops},
      {"index", LowerIndexing},
  };
  std::erase_if(passes, [](const GraphPass& pass) { return pass.run == nullptr; });
  return passes;
}

Graph RunGraphPasses(Graph graph) {
  for (const GraphPass& pass : GraphPasses()) graph = pass.run(graph);
  return graph;
}

}  // namespace opkiln
