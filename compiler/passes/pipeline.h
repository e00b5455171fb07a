#ifndef OPKILN_COMPILER_PASSES_PIPELINE_H_
#define OPKILN_COMPILER_PASSES_PIPELINE_H_

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace opkiln {

struct PassOptions {
  bool has_f64 = true;
  bool has_contraction = false;  // Whether the back end has kernels of that kind.
  bool has_tile = false;         // Whether the caller has set one.
  bool places_concats = false;   // Whether a kernel for each part of a concat is cheap.
  bool verifies = false;  // Whether to check each pass's result. A fault is INTERNAL, and names it.
};

// Takes a verified graph to the form that `Fuse` reads.
absl::StatusOr<Graph> RunGraphPasses(
    Graph graph, const PassOptions& options,
    absl::FunctionRef<void(std::string_view pass, const Graph& result)> after_each);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_PIPELINE_H_
