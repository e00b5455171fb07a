// The importer of MindSpore's graph-kernel requests. docs/graph-kernel.md says what it accepts.

#ifndef OPKILN_COMPILER_IMPORT_MINDSPORE_GRAPH_KERNEL_H_
#define OPKILN_COMPILER_IMPORT_MINDSPORE_GRAPH_KERNEL_H_

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/import/mindspore/request.h"

namespace opkiln::graph_kernel {

// Returns a verified graph whose arguments have the request's names and declared shapes, with
// a dimension for each unknown extent. Fake outputs are left out.
absl::StatusOr<Graph> Translate(const Request& request);

}  // namespace opkiln::graph_kernel

#endif  // OPKILN_COMPILER_IMPORT_MINDSPORE_GRAPH_KERNEL_H_
