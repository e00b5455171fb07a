// The graph-kernel ops that compute a value, in terms of opkiln's operators.

#ifndef OPKILN_COMPILER_IMPORT_GRAPH_KERNEL_OPS_H_
#define OPKILN_COMPILER_IMPORT_GRAPH_KERNEL_OPS_H_

#include <cstddef>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/graph/builder.h"
#include "compiler/import/graph_kernel_request.h"

namespace opkiln::graph_kernel {

// One op of a request, with the nodes of its data operands. It has one result.
struct Call {
  GraphBuilder& builder;
  const OpDesc& desc;
  std::span<const NodeId> operands;
  Op op;  // From its rule.

  const TensorType& result() const { return desc.results[0].type; }
};

struct OpRule {
  static constexpr size_t kVariadic = 0;

  std::string_view name;
  size_t operands;  // How many are data.
  // May leave its error in the builder.
  absl::StatusOr<NodeId> (*translate)(const Call& call);
  Op op = Op::kInput;
  bool parameter = false;  // Whether one more operand may follow, in place of an attribute.
};

// Ignores case. The error lists the ops there are.
absl::StatusOr<const OpRule*> FindOpRule(std::string_view name);

}  // namespace opkiln::graph_kernel

#endif  // OPKILN_COMPILER_IMPORT_GRAPH_KERNEL_OPS_H_
