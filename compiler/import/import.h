// Turns a request's bytes into a graph.

#ifndef OPKILN_COMPILER_IMPORT_IMPORT_H_
#define OPKILN_COMPILER_IMPORT_IMPORT_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/limits.h"

namespace opkiln {

enum class GraphFormat { kDetect, kText, kGraphJson, kGraphBinary, kGraphKernel };

// Returns a verified graph within the limits of compiler/graph/limits.h. Every error is
// INVALID_ARGUMENT, and its message is valid UTF-8. Thread-safe.
absl::StatusOr<Graph> ImportGraph(std::string_view bytes, GraphFormat format = GraphFormat::kDetect,
                                  ExpansionLimits limits = ExpansionLimits::kFull);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_IMPORT_IMPORT_H_
