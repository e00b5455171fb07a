// The graph-kernel ops that compute a value, in terms of opkiln's operators.

#ifndef OPKILN_COMPILER_IMPORT_MINDSPORE_OPS_H_
#define OPKILN_COMPILER_IMPORT_MINDSPORE_OPS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/builder.h"
#include "compiler/import/mindspore/dimensions.h"
#include "compiler/import/mindspore/request.h"
#include "compiler/ops/apply.h"
#include "compiler/ops/value.h"

namespace opkiln::graph_kernel {

// One result of one op of a request.
struct Call {
  GraphBuilder& builder;
  Dimensions& dimensions;
  const OpDesc& desc;
  std::span<const ops::Value> operands;    // The data.
  std::span<const TensorDesc> parameters;  // Literal operands in place of attributes, or none.
  std::string_view op;                     // From its rule.
  size_t position;                         // Among the op's results.
  TensorType result;                       // As declared, so extents may be unknown.

  // The parameter at `index`, or else the attribute `name`.
  absl::StatusOr<std::vector<int64_t>> Integers(std::string_view name, size_t index = 0) const;
  absl::StatusOr<int64_t> Integer(std::string_view name) const;
  absl::StatusOr<int> Axis(int rank) const;

  // An operator of the registry. An error sticks in the builder.
  ops::Value Apply(std::string_view name, const std::vector<ops::Value>& values,
                   const NamedLiterals& attributes = {}) const;
};

// A negative axis counts from the end.
absl::StatusOr<int> ResolveAxis(int64_t axis, int rank);

struct OpRule {
  static constexpr size_t kVariadic = 0;

  std::string_view name;
  size_t operands;  // How many are data.
  // May leave its error in the builder.
  absl::StatusOr<ops::Value> (*translate)(const Call& call);
  std::string_view op;    // The registry's operator, where rules share a function.
  size_t parameters = 0;  // How many more operands there may be, in place of attributes.
  size_t data_after_parameters = 0;
  bool has_many_results = false;
};

// Ignores case. The error lists the ops there are.
absl::StatusOr<const OpRule*> FindOpRule(std::string_view name);

// The table's parts.
std::span<const OpRule> ArithmeticRules();
std::span<const OpRule> ShapeRules();
std::span<const OpRule> IndexingRules();
std::span<const OpRule> ProductRules();

}  // namespace opkiln::graph_kernel

#endif  // OPKILN_COMPILER_IMPORT_MINDSPORE_OPS_H_
