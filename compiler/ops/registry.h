// Every operator that a request can name. Validation, `opkiln ops` and docs/operators.md all come
// from these rows.

#ifndef OPKILN_COMPILER_OPS_REGISTRY_H_
#define OPKILN_COMPILER_OPS_REGISTRY_H_

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/op_table.h"
#include "compiler/ops/signature.h"

namespace opkiln {

namespace ops {
class Call;
}  // namespace ops

struct Operator {
  Signature signature;
  DTypeClass dtypes = DTypeClass::kAny;  // Of the data operands.
  // Adds the primitives that compute the results.
  std::function<absl::StatusOr<std::vector<NodeId>>(const ops::Call&)> expand;

  std::string family;
  std::string summary;  // Markdown, on one line.
  std::string example;  // A whole graph in the text form.
};

// By family. All of this is thread-safe, and the operators last for ever.
std::span<const Operator> AllOperators();

// Ignores case. Null if there is none.
const Operator* FindOperator(std::string_view name);

// The error for a name that is no operator. It suggests near names, from `others` too.
absl::Status UnknownOperator(std::string_view name, std::span<const std::string> others = {});

// The dtypes that the data operands may have. None if there are no such operands.
std::vector<DType> AcceptedDTypes(const Operator& op);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_OPS_REGISTRY_H_
