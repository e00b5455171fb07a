// The backward operator that a custom operator may name.

#ifndef OPKILN_COMPILER_OPS_CUSTOM_GRADIENT_H_
#define OPKILN_COMPILER_OPS_CUSTOM_GRADIENT_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/ops/apply.h"
#include "compiler/ops/call.h"

namespace opkiln {

// Returns copies of `results`, whose gradients come from the operator with the signature
// `backward`. `apply` expands that now, so that its errors show whether or not a gradient is ever
// taken.
absl::StatusOr<std::vector<NodeId>> WithBackward(
    const ops::Call& call, const std::vector<NodeId>& results, const Signature& backward,
    absl::FunctionRef<absl::StatusOr<std::vector<NodeId>>(const OperatorArguments&)> apply);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_OPS_CUSTOM_GRADIENT_H_
