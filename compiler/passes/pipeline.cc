#include "compiler/passes/pipeline.h"

#include <array>

#include "compiler/passes/contract.h"
#include "compiler/passes/decompose.h"
#include "compiler/passes/defer_crops.h"
#include "compiler/passes/fold_tables.h"
#include "compiler/passes/lower_indexing.h"
#include "compiler/passes/simplify.h"
#include "compiler/passes/split_scans.h"
#include "compiler/passes/widen.h"

namespace opkiln {

std::span<const GraphPass> GraphPasses() {
  static constexpr auto kPasses = std::to_array<GraphPass>({
      {"decompose", Decompose},
      // Before folding, which must see every rounding to a half type as a cast that it may not
      // drop.
      {"widen", Widen},
      {"split", SplitScans, /*is_tiling=*/true},
      {"fold", FoldTables},
      {"simplify", Simplify},
      // Before indexing, which copies nodes.
      {"contract", Contract},
      {"crop", DeferCrops},
      {"index", LowerIndexing},
  });
  return kPasses;
}

Graph RunGraphPasses(Graph graph) {
  for (const GraphPass& pass : GraphPasses()) graph = pass.run(graph);
  return graph;
}

}  // namespace opkiln
