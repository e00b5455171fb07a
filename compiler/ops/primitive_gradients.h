// The derivative of each primitive. At ties and kinks they are PyTorch's.

#ifndef OPKILN_COMPILER_OPS_PRIMITIVE_GRADIENTS_H_
#define OPKILN_COMPILER_OPS_PRIMITIVE_GRADIENTS_H_

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "compiler/ops/value.h"

namespace opkiln::ops {

// `y` is the value of `node`, and `g` its gradient, which is never of a half type. Gives each
// wanted operand's gradient, unless that is zero. The caller sums it over the axes that were
// broadcast.
void PrimitiveGradients(const Node& node, Value y, Value g,
                        absl::FunctionRef<bool(size_t position)> is_wanted,
                        absl::FunctionRef<void(size_t position, Value gradient)> give);

}  // namespace opkiln::ops

#endif  // OPKILN_COMPILER_OPS_PRIMITIVE_GRADIENTS_H_
