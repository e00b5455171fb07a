#include "compiler/passes/pipeline.h"

#include <functional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/graph/verify.h"
#include "compiler/passes/decompose.h"
#include "compiler/passes/defer_crops.h"
#include "compiler/passes/expand_contractions.h"
#include "compiler/passes/fold_tables.h"
#include "compiler/passes/form_fma.h"
#include "compiler/passes/lower_concats.h"
#include "compiler/passes/lower_indexing.h"
#include "compiler/passes/shape_contractions.h"
#include "compiler/passes/simplify.h"
#include "compiler/passes/sink_transposes.h"
#include "compiler/passes/split_scans.h"
#include "compiler/passes/update_in_place.h"
#include "compiler/passes/widen.h"

namespace opkiln {
namespace {

struct GraphPass {
  std::string_view name;
  std::function<Graph(const Graph&)> run;
};

std::vector<GraphPass> GraphPasses(const PassOptions& options) {
  std::vector<GraphPass> passes = {
      {"decompose", Decompose},
      // Before folding, which must see every rounding to a half type as a cast that it may not
      // drop.
      {"widen", Widen},
      {"layout", SinkTransposes},
      {"products", options.has_contraction ? ShapeContractions : ExpandContractions},
      // It does a part of the tiler's work, and sums its blocks in f64.
      {"split", options.has_f64 && !options.has_tile ? SplitScans : nullptr},
      {"fold", FoldTables},
      {"simplify", options.has_f64 ? Simplify : SimplifyWithoutF64},
      {"concat",
       [&options](const Graph& graph) {
         return LowerConcats(graph, options.places_concats && !options.has_tile);
       }},
      {"update", [](const Graph& graph) { return StoreUpdatesFirst(WidenUpdatedRowsOnly(graph)); }},
      // Before indexing, which copies nodes.
      {"fma", FormFma},
      {"crop", DeferCrops},
      {"index", LowerIndexing},
  };
  std::erase_if(passes, [](const GraphPass& pass) { return pass.run == nullptr; });
  return passes;
}

}  // namespace

absl::StatusOr<Graph> RunGraphPasses(
    Graph graph, const PassOptions& options,
    absl::FunctionRef<void(std::string_view pass, const Graph& result)> after_each) {
  if (!options.has_contraction) {
    if (absl::Status status = CheckExpandable(graph); !status.ok()) return status;
  }
  for (const auto& [name, run] : GraphPasses(options)) {
    graph = run(graph);
    const absl::Status verified = options.verifies ? VerifyAnySize(graph) : absl::OkStatus();
    if (!verified.ok())
      return absl::InternalError(absl::StrCat("after the pass ", name, ": ", verified.message()));
    after_each(name, graph);
  }
  return graph;
}

}  // namespace opkiln
