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

// What a row's gradient is asked: that of one operand, given the only result and its gradient.
struct Adjoint {
  std::string_view operand;
  Value y;
  Value g;  // Never of a half type.
};

// A row with the name of a primitive replaces that primitive's own row. Given what the printer
// writes for the primitive, it must add just that node.
struct Row {
  std::string_view signature;
  DTypeClass dtypes;
  Results (*expand)(const Call& call);
  std::string_view summary;
  std::string_view example;  // May be left out if all that is required is operands of one shape.
  // For where the primitives' gradients are slower, less accurate, or not PyTorch's at a kink. It
  // may leave axes that were broadcast. `call.Failed()` stands for zero.
  Value (*gradient)(const Call& call, const Adjoint& adjoint) = nullptr;
};

std::span<const Row> ElementwiseRows();
std::span<const Row> ReductionRows();
std::span<const Row> ProductRows();
std::span<const Row> ConvolutionRows();
std::span<const Row> AttentionRows();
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
Value Library(std::string_view name, Value x);  // Another operator, with its gradient.
Value Mean(Value x, const std::vector<int>& axes, bool keep_dims);
// Always a node for a half type, since a cast to it rounds. Instructions for bf16 take no other
// values.
Value RoundedFactor(Value x);

}  // namespace opkiln::ops

#endif  // OPKILN_COMPILER_OPS_FAMILIES_H_
