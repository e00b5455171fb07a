// The compiler's driver: a graph in, an artifact out.

#ifndef OPKILN_COMPILER_COMPILE_H_
#define OPKILN_COMPILER_COMPILE_H_

#include <vector>

#include "abi/artifact.h"
#include "absl/status/statusor.h"
#include "compiler/backends/stage_reporter.h"
#include "compiler/graph/graph.h"
#include "compiler/plan/step.h"
#include "compiler/target/target.h"

namespace opkiln {

struct Compilation {
  abi::Artifact artifact;
  std::vector<StageReport> stages;
  std::vector<NamedFunction> functions;  // What the artifact's code was emitted from.
};

struct CompileOptions {
  bool explains = false;
  // Checks the graph and the machine code after each pass. It is slow, and meant for tests.
  bool verifies = false;
};

// Compiles a verified graph. The artifact's arguments are the graph's inputs, then its outputs, and
// its bytes depend on nothing but the graph's structure and the target. One call at a time per
// process, since all share LLVM's target machines.
absl::StatusOr<Compilation> Compile(const Graph& graph, const Target& target,
                                    const CompileOptions& options = {});

}  // namespace opkiln

#endif  // OPKILN_COMPILER_COMPILE_H_
