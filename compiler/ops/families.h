// The library: one file of rows for each family of operators.

#ifndef OPKILN_COMPILER_OPS_FAMILIES_H_
#define OPKILN_COMPILER_OPS_FAMILIES_H_

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/graph/op_table.h"
#include "compiler/ops/call.h"
#include "compiler/ops/value.h"

namespace opkiln::ops {

struct Results {
  // NOLINTBEGIN(google-explicit-constructor)
  Results(Value value) : values({value}) {}
  Results(std::initializer_list<Value> list) : values(list) {}
  Results(std::vector<Value> list) : values(std::move(list)) {}
  // NOLINTEND(google-explicit-constructor)

  std::vector<Value> values;
};

// A row with the name of a primitive replaces that primitive's own row. Given what the printer
// writes for the primitive, it must add just that node.
struct Row {
  std::string_view signature;
  DTypeClass dtypes;
  Results (*expand)(const Call& call);
  std::string_view summary;
  std::string_view example;  // May be left out if all that is required is operands of one shape.
};

std::span<const Row> ElementwiseRows();
std::span<const Row> ReductionRows();
std::span<const Row> ProductRows();
std::span<const Row> NetworkRows();
std::span<const Row> ShapeRows();
std::span<const Row> IndexingRows();
std::span<const Row> RandomRows();
std::span<const Row> QuantisationRows();
std::span<const Row> DetectionRows();
std::span<const Row> GradientRows();
std::span<const Row> LayoutRows();

// The signature, family, summary and example of a primitive that requests can name.
struct PrimitiveRow {
  std::string signature;
  std::string_view family;
  std::string_view summary;
  std::string_view example;
};
PrimitiveRow DescribePrimitive(const OpInfo& info);
Value ExpandPrimitive(const OpInfo& info, const Call& call);

inline constexpr std::string_view kElementwiseFamily = "Elementwise";
inline constexpr std::string_view kReductionFamily = "Reductions and scans";
inline constexpr std::string_view kProductFamily = "Matrix products";
inline constexpr std::string_view kShapeFamily = "Shapes";
inline constexpr std::string_view kIndexingFamily = "Gathers and scatters";
inline constexpr std::string_view kRandomFamily = "Random numbers";

// Shared between families.
Value Mean(Value x, const std::vector<int>& axes, bool keep_dims);

}  // namespace opkiln::ops

#endif  // OPKILN_COMPILER_OPS_FAMILIES_H_
