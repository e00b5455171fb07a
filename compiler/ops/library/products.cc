// Matrix products.

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "compiler/graph/infer.h"
#include "compiler/graph/patterns.h"
#include "compiler/graph/spelling.h"
#include "compiler/ops/families.h"

namespace opkiln::ops {
namespace {

using enum DTypeClass;

// A vector is a matrix of one row or, with `is_column`, of one column.
Value AsMatrices(Value x, bool is_transposed, bool is_column) {
  if (x.rank() == 1) return Reshape(x, is_column ? Shape{x.extent(0), 1} : Shape{1, x.extent(0)});
  return is_transposed && x.rank() > 1 ? Transpose(x, LastTwoSwapped(x.rank())) : x;
}

Shape BatchOf(Value x) { return Part(x.shape(), 0, x.rank() - 2); }

std::optional<Shape> JointBatch(Value a, Value b) {
  return BroadcastShapes(BatchOf(a), BatchOf(b));
}

Shape WithMatrix(Shape batch, const Extent& rows, const Extent& columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

DType AccumulatorFor(Value a, Value b, DType result) {
  const bool is_wide = ByteWidth(a.dtype()) == 8 || ByteWidth(b.dtype()) == 8;
  if (IsFloat(a.dtype())) return is_wide || result == DType::kF64 ? DType::kF64 : DType::kF32;
  const bool is_unsigned = IsUnsigned(result) && ByteWidth(result) >= 4;
  if (is_wide || (IsInteger(result) && ByteWidth(result) == 8))
    return is_unsigned ? DType::kU64 : DType::kI64;
  return is_unsigned ? DType::kU32 : DType::kI32;
}

DType ProductDType(const Call& c) {
  if (c.Has("dtype")) return c.Get<DType>("dtype");
  const DType a = c["a"].dtype();
  const DType b = c["b"].dtype();
  const DType wider = ByteWidth(b) > ByteWidth(a) ? b : a;
  return IsInteger(wider) && ByteWidth(wider) < 4 ? DType::kI32 : wider;
}

Results MatMul(const Call& c) {
  if (!c.Require(c["a"].rank() > 0 && c["b"].rank() > 0, "takes no scalars; use mul"))
    return c["a"];
  Value a = AsMatrices(RoundedFactor(c["a"]), c.Bool("transpose_a"), /*is_column=*/false);
  Value b = AsMatrices(RoundedFactor(c["b"]), c.Bool("transpose_b"), /*is_column=*/true);
  const Extent rows = a.extent(a.rank() - 2);
  const Extent depth = a.extent(a.rank() - 1);
  const Extent columns = b.extent(b.rank() - 1);
  const std::optional<Shape> batch = JointBatch(a, b);
  const std::string shapes =
      absl::StrCat("cannot multiply ", FormatShape(a.shape()), " by ", FormatShape(b.shape()));
  c.Require(depth == b.extent(b.rank() - 2), shapes, ": the first has ", depth,
            " columns, but the second ", b.extent(b.rank() - 2), " rows");
  if (!c.Require(batch.has_value(), shapes, ": their batch axes do not broadcast")) return a;

  // Matrices that share their right operand are the rows of one product.
  if (ElementCount(BatchOf(b)) == 1 && !c.Bool("transpose_a")) {
    a = Reshape(a, {ElementCount(*batch) * rows, depth});
    b = Reshape(b, {depth, columns});
  } else {
    a = Broadcast(a, WithMatrix(*batch, rows, depth));
    b = Broadcast(b, WithMatrix(*batch, depth, columns));
  }
  const DType dtype = ProductDType(c);
  const Value sums = Contract(a, b, AccumulatorFor(a, b, dtype));
  Shape shape = *batch;
  if (c["a"].rank() > 1) shape.push_back(rows);
  if (c["b"].rank() > 1) shape.push_back(columns);
  return Cast(Reshape(sums, shape), dtype);
}

constexpr auto kProductRows = std::to_array<Row>({
    {"matmul(a: tensor, b: tensor, transpose_a: bool = false, transpose_b: bool = false, "
     "dtype?: dtype)",
     kNumber, MatMul,
     "NumPy's product, after swapping the last two axes where asked. Half types accumulate in f32, "
     "and narrow integers in i32. The result is by default the operands' float type, or that "
     "integer.",
     "input x: f32[2, 5, 3]; input w: f32[4, 3]; output y = matmul(x, w, transpose_b=true)"},
});

}  // namespace

Value RoundedFactor(Value x) {
  return IsHalf(x.dtype()) ? Value(x.builder(), x.builder().Cast(x.id(), x.dtype())) : x;
}

std::span<const Row> ProductRows() { return kProductRows; }

}  // namespace opkiln::ops
