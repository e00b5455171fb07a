// Operators that a request defines. docs/custom-operators.md describes them.

#ifndef OPKILN_COMPILER_OPS_CUSTOM_H_
#define OPKILN_COMPILER_OPS_CUSTOM_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "compiler/ops/apply.h"
#include "compiler/ops/layout.h"
#include "compiler/ops/signature.h"

namespace opkiln {

// What the names in a body mean.
using Scope = absl::flat_hash_map<std::string, Operand>;

struct TensorForm {
  DType dtype = DType::kF32;
  std::optional<Layout> layout;  // Any, if unset.
};

// One legal combination: a form for each operand of the signature, and for each result.
struct FormRow {
  std::vector<TensorForm> inputs;
  std::vector<TensorForm> outputs;
};

struct CustomOperator {
  Signature signature;
  std::vector<FormRow> rows;  // None means whatever the body accepts.
  bool opaque = false;        // Whether it is kept from fusing with its neighbours.
  std::string backward;       // The operator that gives its gradients. Its body does, if empty.
  // Reads the body again, with the parameters and the names of their extents in scope. Returns one
  // node for each result.
  std::function<absl::StatusOr<std::vector<NodeId>>(Scope)> body;
  size_t body_bytes = 0;
};

// Whether a fusion class is OPAQUE. Ignores case, and the error lists the classes there are.
absl::StatusOr<bool> IsOpaque(std::string_view fusion);

absl::Status CheckDefinition(const CustomOperator& op);

// The layouts that a value may be stored in. A value without an entry fits any.
using LayoutChoices = absl::flat_hash_map<NodeId, std::vector<Layout>>;

// Checks the call against the shapes and rows, and expands the body. Adds the results' layouts.
absl::StatusOr<std::vector<NodeId>> ExpandCustom(const CustomOperator& op, const ops::Call& call,
                                                 LayoutChoices& layouts);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_OPS_CUSTOM_H_
