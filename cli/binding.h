// Gives a request's dimensions the values of one launch.

#ifndef OPKILN_CLI_BINDING_H_
#define OPKILN_CLI_BINDING_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/kernel.h"
#include "compiler/graph/dimensions.h"

namespace opkiln::cli {

// The static graph that a launch computes. A dimension takes its value from `given`, or else from
// the .npy files in `inputs_folder`, if there is one. Failing both, an extent is small and odd, and
// a stride is that of a dense tensor.
absl::StatusOr<Graph> BindRequest(std::string_view contents, DimensionValues given,
                                  const std::string& inputs_folder);

// Whether the reply alone says all that a launch needs: no shape is dynamic, and no input strided.
bool IsSelfContained(const client::CompiledKernel& kernel);

// The kernel's parameters with the shapes and strides of `bound`. FAILED_PRECONDITION if the server
// has read the request another way.
absl::StatusOr<std::vector<client::Parameter>> BindParameters(const client::CompiledKernel& kernel,
                                                              const Graph& bound);

}  // namespace opkiln::cli

#endif  // OPKILN_CLI_BINDING_H_
